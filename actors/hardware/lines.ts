import { type Cancel, TroupeError } from "#core";
import { CustomLine } from "./custom-line.ts";
import { DigitalInput, type PinChange } from "./digital-input.ts";
import type { Board, FrameSize, Request } from "./driver.ts";
import type { Listener } from "./feed.ts";
import { Link } from "./link.ts";
import { Output, type OutputParts, type WriteOptions } from "./output.ts";
import { type ReadLineOptions, type RequestOptions, SerialLine } from "./serial-line.ts";
import type { LineKind, LineSpec } from "./specs.ts";

interface Drivable<Value> {
  /** Gives false if the command had expired. */
  write(value: Value, options?: WriteOptions): Promise<boolean>;
}

interface Watchable<Item> {
  /** The listener is awaited for each item. Up to 256 wait their turn, and more are dropped and counted. */
  watch(listener: Listener<Item>): Promise<Cancel>;
}

/** What an owner can do with each kind of line. Analog values are millivolts, and a PWM's is its duty, 0 to 1. */
export interface Lines {
  gpioIn: { read(): Promise<boolean> } & Watchable<PinChange>;
  gpioOut: Drivable<boolean>;
  adc: { read(): Promise<number> };
  dac: Drivable<number>;
  pwm: Drivable<number>;
  serial: {
    write(data: string | Uint8Array): Promise<void>;
    readLine(options?: ReadLineOptions): Promise<string>;
    request(data: string | Uint8Array, options: RequestOptions): Promise<Uint8Array>;
  } & Watchable<string>;
  camera: { capture(size?: FrameSize, signal?: AbortSignal): Promise<Uint8Array> };
  custom: { request(message: unknown, signal: AbortSignal): Promise<unknown> } & Watchable<unknown>;
}

export type ManagedLine<Kind extends LineKind = LineKind> = Lines[Kind] & {
  open(): Promise<void>;
  close(forget?: boolean): Promise<void>;
};

interface Parts<Kind extends LineKind> extends Omit<OutputParts, "spec"> {
  board: Board;
  entry: Request<Kind>["entry"];
  spec: LineSpec<Kind>;
}

const silent = (lost: (cause: unknown) => void) => ({ lost, data: () => undefined });

export function sizeProblem({ width, height }: FrameSize): string | false {
  const isSide = (side: unknown) => Number.isInteger(side) && Number(side) >= 1 && Number(side) <= 16_384;
  const fits = (width === undefined && height === undefined) || (isSide(width) && isSide(height));
  return !fits && "width and height go together, as whole numbers from 1 to 16384";
}

const MAKERS: { [Kind in LineKind]: (parts: Parts<Kind>) => ManagedLine<Kind> } = {
  gpioIn: ({ board, entry, spec, activity }) =>
    new DigitalInput(activity, spec.debounceMs ?? 0, (events) => board.gpioIn({ entry, spec, events })),
  gpioOut: ({ board, entry, spec, ...parts }) =>
    new Output<boolean>({ ...parts, spec }, (events, first) => board.gpioOut({ entry, spec, events }, first)),
  dac: ({ board, entry, spec, ...parts }) =>
    new Output<number>({ ...parts, spec }, (events, first) => board.dac({ entry, spec, events }, first)),
  pwm: ({ board, entry, spec, ...parts }) =>
    new Output<number>({ ...parts, spec }, (events, first) => board.pwm({ entry, spec, events }, first)),
  serial: ({ board, entry, spec, activity }) =>
    new SerialLine(activity, entry.encoding ?? "utf-8", (events) => board.serial({ entry, spec, events })),
  custom({ board, entry, spec, activity }) {
    let settings: unknown;
    const line = new CustomLine(activity, (events) => board.custom({ entry, spec, events }, settings));
    return {
      async open() {
        settings = await spec.driver.settingsOf(spec.device, entry);
        await line.open();
      },
      close: () => line.close(),
      request: (message, signal) => line.request(message, signal),
      watch: (listener) => line.watch(listener),
    };
  },
  adc({ board, entry, spec, activity }) {
    const link = new Link(activity, (lost) => board.adc({ entry, spec, events: silent(lost) }));
    return { open: () => link.open(), close: () => link.close(), read: () => link.use((adc) => adc.read()) };
  },
  camera({ board, entry, spec, activity }) {
    const link = new Link(activity, (lost) => board.camera({ entry, spec, events: silent(lost) }));
    async function capture(size: FrameSize = {}, signal?: AbortSignal) {
      const problem = sizeProblem(size);
      if (problem) throw new TroupeError("INVALID_ARGUMENT", `A frame's ${problem}.`);
      return link.use((camera) =>
        camera.capture(size, signal).catch((error: unknown) => {
          throw signal?.aborted ? new TroupeError("CANCELLED", "The capture was called off.") : error;
        }),
      );
    }
    return { open: () => link.open(), close: () => link.close(), capture };
  },
};

export const makeLine = <Kind extends LineKind>(kind: Kind, parts: Parts<Kind>): ManagedLine<Kind> =>
  MAKERS[kind](parts);
