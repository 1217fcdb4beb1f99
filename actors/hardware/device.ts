import {
  checkOptions,
  conform,
  type Executor,
  isObject,
  nameProblem,
  type OptionRules,
  quote,
  type Schema,
  type Trigger,
  TroupeError,
} from "#core";
import { DEVICE_OPTIONS, deviceActor, type DeviceActorOptions } from "./actors.ts";
import type { CustomConnection, CustomDriver, DriverEvents } from "./driver.ts";
import { GROUP_OF } from "./specs.ts";
import { deviceTrigger, type DeviceTriggerOptions, TRIGGER_OPTIONS } from "./triggers.ts";

/** What a driver can tell the node while its device is open. */
export interface DeviceEvents<Event> {
  /** Fires the triggers that listen to the device. */
  emit: (event: Event) => void;
  /** The device has gone. The node closes the connection, and opens another. */
  lost: (cause: unknown) => void;
}

/** An open device. */
export interface DeviceConnection<In, Out> {
  /** Handles one message at a time. Any error but `INVALID_INPUT` counts as the loss of the device. */
  request(message: In, options: { signal: AbortSignal }): Out | Promise<Out>;
  close?(): unknown;
}

export interface SimulatedDevice<In, Out> extends DeviceConnection<In, Out> {
  /** Takes the value of `troupe devices set`, which is text, or that of `troupe.setDevice`. */
  set?(value: unknown): void;
}

export interface DeviceDriver<Settings, In, Out, Event> {
  /** The `kind` of its entries in the manifest, under `custom`. */
  kind: string;
  /** Checks an entry's other fields. */
  settings?: Schema<Settings>;
  /** Checks each message. */
  input?: Schema<In>;
  open(settings: Settings, events: DeviceEvents<Event>): DeviceConnection<In, Out> | Promise<DeviceConnection<In, Out>>;
  /** Takes the place of `open` under `--simulate`. It has no settings if the simulation has no manifest. */
  simulate(
    settings: NoInfer<Settings> | undefined,
    events: DeviceEvents<Event>,
  ): SimulatedDevice<In, Out> | Promise<SimulatedDevice<In, Out>>;
}

/** Makes actors for the devices of one kind. */
export interface DeviceKind<In, Out, Event> {
  (options: DeviceActorOptions): Executor<In, Out>;
  /** A trigger that fires with what the driver emits. */
  events(options: DeviceTriggerOptions): Trigger<Event>;
}

const DRIVER_OPTIONS: OptionRules<DeviceDriver<never, never, never, never>> = {
  kind: "string",
  settings: "schema",
  input: "schema",
  open: "function",
  simulate: "function",
};

function driverProblem({ kind, open, simulate }: Partial<Record<keyof typeof DRIVER_OPTIONS, unknown>>) {
  const badKind = nameProblem(kind);
  if (badKind) return `kind ${badKind}`;
  if (Object.hasOwn(GROUP_OF, String(kind))) return `the kind ${quote(String(kind))} is one of Troupe's own`;
  if (!open) return "it needs open, a function that opens the device";
  return !simulate && "it needs simulate, a function that gives a stand-in for the device";
}

function checked(maker: string, connection: unknown): CustomConnection {
  if (isObject(connection) && "request" in connection && typeof connection.request === "function")
    return connection as CustomConnection;
  throw new Error(`Its driver's ${maker} must give an object with a function request.`);
}

/** Adds a kind of device, such as a sensor on I²C. The node opens, places, reopens and simulates it like its own. */
export function device<Settings = Record<string, unknown>, In = unknown, Out = unknown, Event = unknown>(
  definition: DeviceDriver<Settings, In, Out, Event>,
): DeviceKind<In, Out, Event> {
  checkOptions("device()", definition, DRIVER_OPTIONS);
  const problem = driverProblem(definition);
  if (problem) throw new TroupeError("INVALID_ARGUMENT", `device(): ${problem}.`);
  const { kind, settings: schema, input } = definition;
  const eventsOf = (events: DriverEvents<unknown>): DeviceEvents<Event> => ({
    emit: (event) => events.data(event),
    lost: (cause) => events.lost(cause),
  });

  const driver: CustomDriver = {
    kind,
    async settingsOf(name, { kind, ...fields }) {
      if (kind === undefined) return undefined;
      return schema ? conform(schema, fields, "INVALID_ARGUMENT", `The manifest's custom.${name}`) : fields;
    },
    open: async (settings, events) => checked("open", await definition.open(settings as Settings, eventsOf(events))),
    simulate: async (settings, events) =>
      checked("simulate", await definition.simulate(settings as Settings | undefined, eventsOf(events))),
  };

  function actor(options: DeviceActorOptions): Executor<In, Out> {
    checkOptions(`${kind}()`, options, DEVICE_OPTIONS);
    const withDriver = { ...options, driver };
    return deviceActor({ maker: kind, kind: "custom", input }, withDriver, (message: In, ctx, line) =>
      ctx.step("request", async ({ signal }) => (await line()).request(message, signal) as Promise<Out>),
    );
  }
  function events(options: DeviceTriggerOptions): Trigger<Event> {
    checkOptions(`${kind}.events()`, options, TRIGGER_OPTIONS);
    const withDriver = { ...options, driver };
    return deviceTrigger({ maker: `${kind}.events`, kind: "custom" }, withDriver, (line, fire) =>
      line.watch((event) => fire(event as Event)),
    );
  }
  return Object.assign(actor, { events });
}
