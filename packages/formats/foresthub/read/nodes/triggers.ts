import { z } from "zod";
import { topicProblem } from "#actors/mqtt";
import { quote } from "#core";
import { type DataType, decodePayload, type OutputBinding, pinChanges, serialLines } from "../../run/index.ts";
import { dataType, listOf, name, outputBinding, reference, text } from "../shapes/workflow.ts";
import { type Behaviour, type ForestHubNodeBuilder, nodeType } from "./node-type.ts";

const output = outputBinding.optional();
const UNITS = new Map(Object.entries({ milliseconds: 1, seconds: 1000, minutes: 60_000, hours: 3_600_000 }));
const DAYS = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];

/** Stores the event's value, if it has one, and leaves by the trigger's edge. */
function firing(node: ForestHubNodeBuilder, given?: OutputBinding, type: DataType = "string"): Behaviour {
  const binding = node.output(given, type);
  return {
    pure: true,
    run(frame, event) {
      if (event?.output !== undefined) frame.bind(binding, event.output);
      return node.target;
    },
  };
}

function directionOf(node: ForestHubNodeBuilder, field: string, given: string): "rising" | "falling" | "both" {
  if (given === "rising" || given === "falling") return given;
  if (given !== "" && given !== "both")
    node.argument(field).warn(`${quote(given)} counts as both.`, "Use rising, falling or both.");
  return "both";
}

export const OnStartup = nodeType({ role: "entry", args: z.object({}), build: (_, node) => firing(node) });

export const OnFunctionCall = OnStartup;

export const Ticker = nodeType({
  role: "trigger",
  args: z.object({ intervalValue: z.int().positive(), intervalUnit: text }),
  build({ intervalValue, intervalUnit }, node) {
    const unit = UNITS.get(intervalUnit);
    if (!unit && intervalUnit !== "") {
      node
        .argument("intervalUnit")
        .warn(`${quote(intervalUnit)} counts as milliseconds.`, `Use one of: ${[...UNITS.keys()].join(", ")}.`);
    }
    node.build.program.timers.push({ id: node.id, kind: "ticker", ms: intervalValue * (unit ?? 1) });
    return firing(node);
  },
});

export const Alarm = nodeType({
  role: "trigger",
  args: z.object({
    time: z.string().regex(/^([01]?\d|2[0-3]):[0-5]?\d$/, "must be a time of day, such as 07:30"),
    days: listOf(z.string().refine((day) => DAYS.includes(day.toLowerCase()), `must be one of ${DAYS.join(", ")}`)),
  }),
  build(args, node) {
    const [hour = 0, minute = 0] = args.time.split(":").map(Number);
    const days = args.days.map((day) => DAYS.indexOf(day.toLowerCase()));
    node.build.program.timers.push({ id: node.id, kind: "alarm", hour, minute, days });
    return firing(node);
  },
});

export const Delay = nodeType({
  role: "timer",
  args: z.object({ delayMs: z.int().min(0) }),
  build({ delayMs }, node) {
    node.build.program.timers.push({ id: node.id, kind: "delay", ms: delayMs, fromStart: !node.wired.reached });
    return { pure: true, run: (_, event) => (event ? node.target : { arm: node.id }) };
  },
});

export const OnPinEdge = nodeType({
  role: "trigger",
  args: z.object({ pinReference: name, edge: text }),
  build({ pinReference, edge }, node) {
    node.channel("pinReference", "GPIOIN");
    node.build.program.parts.push(pinChanges(node.id, pinReference, directionOf(node, "edge", edge)));
    return firing(node);
  },
});

export const OnSerialReceive = nodeType({
  role: "trigger",
  args: z.object({ portReference: name, output }),
  build(args, node) {
    const channel = node.channel("portReference", "UART");
    if (channel?.ref) node.listensOn(`the serial port ${quote(channel.ref)}`, channel.id);
    node.build.program.parts.push(serialLines(node.id, args.portReference));
    return firing(node, args.output);
  },
});

export const OnMqttMessage = nodeType({
  role: "trigger",
  args: z.object({ channelReference: name, dataType: dataType.default("string"), output }),
  build(args, node) {
    const { id: trigger } = node;
    const channel = node.channel("channelReference", "MQTT");
    const problem =
      channel && topicProblem((channel.mqtt?.use.broker.subscribePrefix ?? "") + channel.topic, "subscribe");
    if (problem) node.argument("channelReference").error(`Node ${quote(trigger)}: ${problem}.`);
    if (channel?.ref) node.listensOn(`the filter ${quote(channel.topic)} of ${quote(channel.ref)}`, channel.id);
    const decode = (payload: Uint8Array) => ({ trigger, output: decodePayload(payload, args.dataType) });
    channel?.mqtt?.channel.listeners.push({ trigger, decode });
    return firing(node, args.output, args.dataType);
  },
});

export const OnThreshold = nodeType({
  role: "trigger",
  args: z.object({
    variable: reference,
    threshold: z.number(),
    direction: text,
    deadband: z.number().default(0),
    output,
  }),
  build({ variable, threshold, deadband, ...args }, node) {
    const direction = directionOf(node, "direction", args.direction);
    node.uses(variable);
    node.build.program.thresholds.push({ id: node.id, variable, threshold, deadband, direction });
    return firing(node, args.output, "float");
  },
});
