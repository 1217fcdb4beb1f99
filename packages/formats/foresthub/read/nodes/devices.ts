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
    const binding = node.output(args.output, digital ? "bool" : "float");
    node.channel("pinReference", digital ? "GPIOIN" : "ADC");
    return {
      async run(frame) {
        frame.bind(binding, await readPin(frame, args.pinReference));
        return node.next;
      },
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
      async run(frame) {
        await writePin(frame, args.pinReference, await frame.evaluate(level), digital);
        return node.next;
      },
    };
  },
});

export const SerialRead = nodeType({
  role: "action",
  args: z.object({ portReference: name, prompt: text, output }),
  build(args, node) {
    const binding = node.output(args.output, "string");
    node.channel("portReference", "UART");
    return {
      async run(frame) {
        frame.bind(binding, await readSerial(frame, args.portReference, args.prompt));
        return node.next;
      },
    };
  },
});

export const SerialWrite = nodeType({
  role: "action",
  args: z.object({ portReference: name, value }),
  build(args, node) {
    const written = node.expression(args.value, "value");
    const channel = node.channel("portReference", "UART", "LOG");
    return {
      async run(frame) {
        const { ctx, program } = frame;
        const line = await frame.text(written);
        if (channel?.type !== "LOG") await writeSerial(frame, args.portReference, line);
        else {
          const fields = { source: "workflow", tag: channel.tag };
          await ctx.step("log", () => (report(program, ctx.log, channel.level, line, fields), line), { input: line });
        }
        return node.next;
      },
    };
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
    return {
      async run(frame) {
        await publish(frame, use, publication, await frame.evaluate(published));
        return node.next;
      },
    };
  },
});

export const CameraCapture = nodeType({
  role: "action",
  args: z.object({ cameraReference: name, width: count, height: count, output }),
  build({ cameraReference, width, height, ...args }, node) {
    const binding = node.output(args.output, "image");
    node.channel("cameraReference", "CAMERA");
    if (width > 0 !== height > 0)
      node.argument().error(`Node ${quote(node.id)} needs both a width and a height, or neither.`);
    return {
      async run(frame) {
        frame.bind(binding, await capture(frame, cameraReference, width > 0 ? { width, height } : undefined));
        return node.next;
      },
    };
  },
});
