import { invalid } from "#actors/common";
import { ensure, quote, TroupeError } from "#core";
import { encodeText } from "#io";
import { hexOf, type LineValue, toLineValue } from "../activity.ts";
import type { Board, CustomConnection, DigitalReader, Port, Request, Writer } from "../driver.ts";
import { type DeviceGroup, type DeviceManifest, devicesIn, entryOf } from "../manifest.ts";
import { isOutput, type LineSpec, nameOf } from "../specs.ts";
import type { LineStatus } from "../status.ts";
import { testImage } from "./test-image.ts";

const LEVELS = new Map<unknown, boolean>([
  ...[true, 1, "1", "true", "on", "high"].map((word) => [word, true] as const),
  ...[false, 0, "0", "false", "off", "low"].map((word) => [word, false] as const),
]);

const close = async () => undefined;

/** Virtual devices. Inputs are set from outside, and outputs show in the node's status. */
export class SimulatedBoard implements Board {
  readonly #levels = new Map<string, boolean>();
  readonly #millivolts = new Map<string, number>();
  readonly #pins = new Map<string, (level: boolean) => void>();
  readonly #ports = new Map<string, (bytes: Uint8Array) => void>();
  /** What a port answers to each write. */
  readonly #replies = new Map<string, Uint8Array>();
  readonly #custom = new Map<string, CustomConnection>();

  async probe(): Promise<void> {}

  async lock(): Promise<() => Promise<void>> {
    return close;
  }

  async gpioIn({ spec, events }: Request<"gpioIn", boolean>): Promise<DigitalReader> {
    const name = nameOf(spec);
    ensure(this.#levels, name, () => spec.bias === "pullup");
    return {
      read: async () => this.#levels.get(name) === true,
      listen: async () => void this.#pins.set(name, (level) => events.data(level)),
      close: async () => void this.#pins.delete(name),
    };
  }

  gpioOut = async (): Promise<Writer<unknown>> => ({ write: close, close });
  dac = this.gpioOut;
  pwm = this.gpioOut;

  async adc({ spec }: Request<"adc">) {
    return { read: async () => this.#millivolts.get(nameOf(spec)) ?? 0, close };
  }

  async serial({ spec, events }: Request<"serial", Uint8Array>): Promise<Port> {
    this.#ports.set(spec.device, (bytes) => events.data(bytes));
    const write = async () => {
      const reply = this.#replies.get(spec.device);
      if (reply?.length) events.data(reply);
    };
    return { write, close: async () => void this.#ports.delete(spec.device) };
  }

  async custom({ spec, events }: Request<"custom", unknown>, settings: unknown): Promise<CustomConnection> {
    const connection = await spec.driver.simulate(settings, events);
    this.#custom.set(spec.device, connection);
    return {
      request: (message, options) => connection.request(message, options),
      close: () => {
        if (this.#custom.get(spec.device) === connection) this.#custom.delete(spec.device);
        return connection.close?.();
      },
    };
  }

  async camera() {
    return { capture: testImage, close };
  }

  /** What an input would read now. */
  valueOf(spec: LineSpec): LineValue | undefined {
    if (spec.kind === "adc") return this.#millivolts.get(nameOf(spec)) ?? 0;
    return spec.kind === "gpioIn" ? this.#levels.get(nameOf(spec)) : undefined;
  }

  /** Takes the value as a program or a command line gives it. `taken` hears of it before any listener does. */
  set(
    manifest: DeviceManifest,
    lines: LineStatus[],
    name: string,
    given: unknown,
    taken: (value: LineValue) => void,
  ): LineValue {
    const group = inputGroupOf(manifest, lines, name);
    if (group === "custom") {
      const connection = this.#custom.get(name);
      if (!connection) throw invalid(`No actor has ${quote(name)} open, so there is no driver to take a value.`);
      if (!connection.set) throw invalid(`The simulation of ${quote(name)} has no set(), and takes no value.`);
      connection.set(given);
      taken(toLineValue(given));
      return toLineValue(given);
    }
    if (group === "serials" && given instanceof Uint8Array) {
      this.#replies.set(name, given);
      taken(hexOf(given));
      return hexOf(given);
    }
    if (group === "serials") {
      const line = typeof given === "string" ? given : JSON.stringify(given);
      const bytes = encodeText(`${line}\n`, "The line", entryOf(manifest, "serials", name)?.encoding ?? "utf-8");
      taken(line);
      this.#ports.get(name)?.(bytes);
      return line;
    }
    if (group === "adcs") {
      const millivolts = typeof given === "string" && given.trim() !== "" ? Number(given) : given;
      if (typeof millivolts !== "number" || !Number.isFinite(millivolts)) {
        throw invalid(`${quote(name)} takes a number of millivolts.`);
      }
      this.#millivolts.set(name, millivolts);
      taken(millivolts);
      return millivolts;
    }
    const level = LEVELS.get(typeof given === "string" ? given.toLowerCase() : given);
    if (level === undefined) throw invalid(`${quote(name)} takes true or false, 1 or 0, on or off, high or low.`);
    const before = this.#levels.get(name);
    this.#levels.set(name, level);
    taken(level);
    if (before !== level) this.#pins.get(name)?.(level);
    return level;
  }
}

function inputGroupOf(manifest: DeviceManifest, lines: LineStatus[], name: string): DeviceGroup {
  const all = devicesIn(manifest);
  const has = (group: string, device?: string) => all.some((each) => each.group === group && each.name === device);
  const [, device] = /^(.+):(0|[1-9]\d*)$/.exec(name) ?? [];
  const held = lines.filter((line) => line.name === name);
  if (has("serials", name)) return "serials";
  if (has("custom", name)) return "custom";
  if (held.some(({ kind }) => kind === "gpioIn")) return "gpios";
  if (has("adcs", device)) return "adcs";
  const output = held.find((line) => isOutput(line as unknown as LineSpec));
  if (output) throw invalid(`${quote(name)} is an output, which only its owner ${quote(output.owners.join())} sets.`);
  if (has("gpios", device)) return "gpios";

  const forms = { gpios: ":LINE", adcs: ":CHANNEL", serials: "", custom: "" } as Record<string, string | undefined>;
  const inputs = all.flatMap((each) => (forms[each.group] === undefined ? [] : [each.name + forms[each.group]]));
  throw new TroupeError(
    "UNKNOWN_DEVICE",
    `There is no input ${quote(name)}. There are: ${inputs.join(", ") || "none"}.`,
  );
}
