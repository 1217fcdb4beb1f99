import type { CustomDevice, DeviceEntries, DeviceGroup } from "./manifest.ts";
import type { GROUP_OF, LineKind, LineSpec, OutputSpec } from "./specs.ts";

export interface FrameSize {
  width?: number;
  height?: number;
}

/** What a driver tells of an open line. */
export interface DriverEvents<Data = never> {
  data(data: Data): void;
  /** The connection is of no more use. It will be closed, and another opened. */
  lost(cause: unknown): void;
}

export interface OutputEvents extends Pick<DriverEvents, "lost"> {
  /**
   * Gives the shell command that takes the pin to its safe value when this process cannot. A driver tells it before it
   * first drives the pin, and whenever it changes.
   */
  safeCommand(command: string): void;
}

export interface Connection {
  close(): Promise<void>;
}

export interface DigitalReader extends Connection {
  read(): Promise<boolean>;
  /** From now on, tells `data` the level after each change. */
  listen(): Promise<void>;
}

export interface AnalogReader extends Connection {
  read(): Promise<number>;
}

export interface Writer<Value> extends Connection {
  write(value: Value): Promise<void>;
  /** For a process that is exiting, and can wait for nothing. */
  writeNow?(value: Value): void;
}

export interface Port extends Writer<Uint8Array> {
  /** How long a byte takes on the wire. A simulated port has no wire. */
  byteMs?: number;
}

export interface CustomConnection {
  request(message: unknown, options: { signal: AbortSignal }): unknown;
  set?(value: unknown): void;
  close?(): unknown;
}

/** A user's driver, as `device()` hands it on. Its `kind` is all that tells it from another. */
export interface CustomDriver {
  kind: string;
  /** Throws if the entry is wrong. A device that a simulation has made up has no settings. */
  settingsOf(name: string, entry: Partial<CustomDevice>): Promise<unknown>;
  open(settings: unknown, events: DriverEvents<unknown>): Promise<CustomConnection>;
  simulate(settings: unknown, events: DriverEvents<unknown>): Promise<CustomConnection>;
}

export interface FrameSource extends Connection {
  capture(size: FrameSize, signal?: AbortSignal): Promise<Uint8Array>;
}

export interface Request<Kind extends LineKind, Data = never> {
  entry: DeviceEntries[(typeof GROUP_OF)[Kind]];
  spec: LineSpec<Kind>;
  events: Kind extends OutputSpec["kind"] ? OutputEvents : DriverEvents<Data>;
}

/** A machine's hardware, real or simulated. An output is opened at its first value, so that it shows no other. */
export interface Board {
  /** Throws if the device is not there. It changes nothing. */
  probe<Group extends DeviceGroup>(group: Group, entry: DeviceEntries[Group]): Promise<void>;
  /** Keeps other processes off a line until the returned function is called, or gives nothing if one has it. */
  lock(group: DeviceGroup, address: string): Promise<(() => Promise<void>) | undefined>;
  gpioIn(request: Request<"gpioIn", boolean>): Promise<DigitalReader>;
  gpioOut(request: Request<"gpioOut">, first: boolean): Promise<Writer<boolean>>;
  adc(request: Request<"adc">): Promise<AnalogReader>;
  dac(request: Request<"dac">, first: number): Promise<Writer<number>>;
  pwm(request: Request<"pwm">, first: number): Promise<Writer<number>>;
  serial(request: Request<"serial", Uint8Array>): Promise<Port>;
  camera(request: Request<"camera">): Promise<FrameSource>;
  custom(request: Request<"custom", unknown>, settings: unknown): Promise<CustomConnection>;
}
