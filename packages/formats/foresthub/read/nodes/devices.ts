import { z } from "zod";
import { topicProblem } from "#actors/mqtt";
import { quote } from "#core";
import { capture, publish, readPin, readSerial, report, typeOf, writePin, writeSerial } from "../../run/index.ts";
import { qos } from "../shapes/deployment.ts";
import { count, dataType, expression, flag, name, outputBinding, text } from "../shapes/workflow.ts";
import { nodeType } from "./node-type.ts";

const signalType = z.enum(["digital", "analog"]);
const output = outputBinding.optional();
const value = expression.optional();

export const ReadPin = nodeType({
  role: "action",
  callable: true,
  args: z.object({ pinReference: name, signalType, output, toolDescription: text }),
  build(args, node) {
    const digital = args.signalType === "digital";
    node.channel("pinReference", digital ? "GPIOIN" : "ADC");
    return {
      run: node.giving(args.output, digital ? "bool" : "float", (frame) => readPin(frame, args.pinReference)),
      tools: () => [
        {
          name: "read_pin",
          description: args.toolDescription,
          parameters: {},
          run: (_, frame) => readPin(frame, args.pinReference).then((Raw) => ({ Type: typeOf(Raw), Raw })),
        },
      ],
    };
  },
});

export const WritePin = nodeType({
  role: "action",
  args: z.object({ pinReference: name, signalType, value }),
  build(args, node) {
    const digital = args.signalType === "digital";
    const level = node.expression(args.value, "value");
    node.channel("pinReference", ...(digital ? (["GPIOOUT"] as const) : (["PWM", "DAC"] as const)));
    return {
      run: node.doing(async (frame) => writePin(frame, args.pinReference, await frame.evaluate(level), digital)),
    };
  },
});

export const SerialRead = nodeType({
  role: "action",
  args: z.object({ portReference: name, prompt: text, output }),
  build(args, node) {
    node.channel("portReference", "UART");
    return { run: node.giving(args.output, "string", (frame) => readSerial(frame, args.portReference, args.prompt)) };
  },
});

export const SerialWrite = nodeType({
  role: "action",
  args: z.object({ portReference: name, value }),
  build(args, node) {
    const written = node.expression(args.value, "value");
    const channel = node.channel("portReference", "UART", "LOG");
    const run = node.doing(async (frame) => {
      const { ctx, program } = frame;
      const line = await frame.text(written);
      if (channel?.type !== "LOG") return writeSerial(frame, args.portReference, line);
      const fields = { source: "workflow", tag: channel.tag };
      await ctx.step("log", () => (report(program, ctx.log, channel.level, line, fields), line), { input: line });
    });
    return { run };
  },
});

export const MqttPublish = nodeType({
  role: "action",
  args: z.object({ channelReference: name, dataType: dataType.optional(), value, qos: qos.default(0), retain: flag }),
  build(args, node) {
    const published = node.expression(args.value, "value");
    const channel = node.channel("channelReference", "MQTT");
    const problem = channel && topicProblem((channel.mqtt?.use.broker.publishPrefix ?? "") + channel.topic, "publish");
    if (problem) node.argument("channelReference").error(`Node ${quote(node.id)}: ${problem}.`);
    if (!channel?.mqtt) return undefined;
    const { use } = channel.mqtt;
    const publication = {
      topic: channel.topic,
      dataType: args.dataType ?? published.dataType,
      qos: args.qos,
      retain: args.retain,
    };
    use.publishes = true;
    return { run: node.doing(async (frame) => publish(frame, use, publication, await frame.evaluate(published))) };
  },
});

export const CameraCapture = nodeType({
  role: "action",
  args: z.object({ cameraReference: name, width: count, height: count, output }),
  build({ cameraReference, width, height, ...args }, node) {
    node.channel("cameraReference", "CAMERA");
    if (width > 0 !== height > 0)
      node.argument().error(`Node ${quote(node.id)} needs both a width and a height, or neither.`);
    const size = width > 0 ? { width, height } : undefined;
    return { run: node.giving(args.output, "image", (frame) => capture(frame, cameraReference, size)) };
  },
});
