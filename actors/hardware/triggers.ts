import {
  type Cancel,
  checkOptions,
  oneOf,
  type OptionRules,
  type Place,
  type Trigger,
  type TriggerContext,
} from "#core";
import { trigger } from "../triggers/trigger.ts";
import { DEVICE_PLACE_OPTIONS, specOf } from "./actors.ts";
import { devices } from "./devices.ts";
import type { PinChange } from "./digital-input.ts";
import type { Lines } from "./lines.ts";
import { needing, toNeed } from "./needs.ts";
import { LINE_OPTIONS, type LineSettings, type LineSpec, nameOf } from "./specs.ts";

export interface DeviceTriggerOptions {
  /** Default: derived from the line. */
  id?: string;
  device: string;
  place?: Omit<Place, "device">;
}

export type GpioEdgesOptions = DeviceTriggerOptions & LineSettings["gpioIn"] & { edge?: "rising" | "falling" | "both" };

export const TRIGGER_OPTIONS: OptionRules<DeviceTriggerOptions> = {
  id: "any",
  device: "any",
  place: DEVICE_PLACE_OPTIONS,
};
const EDGES_OPTIONS: OptionRules<GpioEdgesOptions> = {
  ...TRIGGER_OPTIONS,
  ...LINE_OPTIONS.gpioIn,
  edge: oneOf(["rising", "falling", "both"]),
};

export function deviceTrigger<Kind extends "gpioIn" | "serial" | "custom", Event>(
  { maker, kind, suffix = "" }: { maker: string; kind: Kind; suffix?: string },
  { id: given, device, place, ...settings }: DeviceTriggerOptions,
  watch: (line: Lines[Kind], fire: TriggerContext<Event>["fire"]) => Promise<Cancel>,
): Trigger<Event> {
  const spec = specOf(kind, device, settings);
  const id = given ?? `${maker} ${nameOf(spec as LineSpec)}${suffix}`;
  const need = toNeed(maker, { spec: spec as LineSpec, owner: id, place: { ...place, device } });

  async function start({ service, signal, fire }: TriggerContext<Event>) {
    const cancel = await watch(await service(devices).claim(spec, id), fire);
    if (signal.aborted) cancel();
    else signal.addEventListener("abort", cancel);
  }
  const listen = (ctx: TriggerContext<Event>) => ctx.starting(start(ctx));
  return trigger({ id, place: need.place, listen: needing(need, listen) });
}

/** Fires on each change of a GPIO line's level, on the node that owns it. */
export function gpioEdges(all: GpioEdgesOptions): Trigger<PinChange> {
  checkOptions("gpioEdges()", all, EDGES_OPTIONS);
  const { edge = "both", ...options } = all;
  return deviceTrigger({ maker: "gpioEdges", kind: "gpioIn", suffix: ` ${edge}` }, options, (line, fire) =>
    line.watch((event) => (edge === "both" || edge === event.edge) && fire(event)),
  );
}

/** Fires with each line that comes on a serial port, without its terminator. */
export const serialLines = (options: DeviceTriggerOptions): Trigger<string> => {
  checkOptions("serialLines()", options, TRIGGER_OPTIONS);
  return deviceTrigger({ maker: "serialLines", kind: "serial" }, options, (line, fire) => line.watch(fire));
};
