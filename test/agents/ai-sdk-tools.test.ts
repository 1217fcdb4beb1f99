import * as ai6 from "ai";
import * as ai5 from "ai-5";
import * as ai7 from "ai-7";
import { agent } from "troupe";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { z as z3 } from "zod/v3";
import { calling, play, resultsOf, stepsOf, toolResults } from "./support.ts";

const CITY = { type: "object", properties: { city: { type: "string" } }, required: ["city"] };
const inputSchema = z.object({ city: z.string() });

describe.each([
  [5, ai5],
  [6, ai6],
  [7, ai7],
])("a tool of ai %i", (version, { tool, dynamicTool, jsonSchema, zodSchema, modelMessageSchema }) => {
  const converting = (convert) => (version === 5 ? convert : ({ output }) => convert(output));

  test("is shown, checked and called, with each kind of schema", async () => {
    const schemas = {
      zod4: inputSchema,
      zod3: z3.object({ city: z3.string() }),
      json: jsonSchema(CITY),
      wrapped: zodSchema(inputSchema),
      lazy: () => jsonSchema(CITY),
      ...(version > 5 && { promised: jsonSchema(Promise.resolve(CITY)) }),
    };
    const names = Object.keys(schemas);
    const made = (name) =>
      tool({ description: "Tells.", inputSchema: schemas[name], execute: async ({ city }) => ({ city }) });
    const calls = names.flatMap((name) => [
      [name, { city: "Oslo" }],
      [name, { city: 1 }],
    ]);
    const run = play({ tools: [Object.fromEntries(names.map((name) => [name, made(name)]))] }, [
      calling(...calls),
      "done",
    ]);
    await run.output();
    expect(run.calls[0].tools).toMatchObject(names.map((name) => ({ name, description: "Tells.", parameters: CITY })));
    expect(toolResults(run.calls[1])).toEqual(
      names.flatMap(() => ['{"city":"Oslo"}', expect.stringMatching(/^Error.*city/)]),
    );
  });

  test("gets its call's id, the messages and a signal, and may yield", async () => {
    const seen = [];
    const count = dynamicTool({
      inputSchema,
      async *execute(_, options) {
        seen.push(options);
        yield "begun";
        yield "ended";
      },
    });
    const call = calling(["count", { city: "Oslo" }]);
    const run = play({ tools: [{ count }] }, [call, call, "done"]);
    await run.output();
    expect(toolResults(run.calls[2])).toEqual(["ended", "ended"]);
    const { toolCallId, messages, abortSignal } = seen[1];
    expect(toolCallId).toBe(run.calls[2].messages.at(-1).toolCallId);
    expect(messages.map((message) => modelMessageSchema.parse(message).role)).toEqual(["user", "assistant", "tool"]);
    expect(abortSignal).toBeInstanceOf(AbortSignal);
  });

  test("tells the model what its toModelOutput makes of its result", async () => {
    const made = (output, convert) => tool({ inputSchema, execute: () => output, toModelOutput: converting(convert) });
    const tools = {
      field: made({ celsius: 3 }, ({ celsius }) => ({ type: "text", value: `${celsius} degrees` })),
      whole: made("mild", (value) => ({ type: "text", value })),
      json: made({ a: 1 }, (value) => ({ type: "json", value })),
      alike: made({ output: "rain", code: 0 }, ({ output }) => ({ type: "text", value: `It said ${output}` })),
      failed: made("closed", (value) => ({ type: "error-text", value })),
    };
    const results = await resultsOf(
      [tools],
      Object.keys(tools).map((name) => [name, { city: "Oslo" }]),
    );
    expect(results).toEqual(["3 degrees", "mild", '{"a":1}', "It said rain", "Error: closed"]);
  });

  test("gives a file", async () => {
    const [mediaType, data] = ["application/pdf", Buffer.from("%PDF")];
    const part = {
      5: { type: "media", mediaType, data: data.toString("base64") },
      6: { type: "file-data", mediaType, data: data.toString("base64") },
      7: { type: "file", mediaType, data: { type: "data", data } },
    }[version];
    const scan = tool({
      inputSchema,
      execute: () => part,
      toModelOutput: converting((each) => ({ type: "content", value: [each] })),
    });
    const run = play({ tools: [{ scan }] }, [calling(["scan", { city: "Oslo" }]), "done"]);
    await run.output();
    const [[file]] = toolResults(run.calls[1]);
    expect([file.type, file.mediaType, Buffer.from(file.data)]).toEqual(["file", mediaType, data]);
  });
});

test.each([
  [6, ai6],
  [7, ai7],
])("needsApproval of ai %i asks a person, and its own answer is stored", async (_, { tool }) => {
  const [paid, judged, asked] = [[], [], []];
  const made = (needsApproval) => tool({ inputSchema, needsApproval, execute: ({ city }) => paid.push(city) });
  const tools = { always: made(true), some: made(async ({ city }) => (judged.push(city), city !== "Oslo")) };
  const answer = (question) => (asked.push(question.args.city), question.tool === "always");
  const run = play(
    { tools: [tools] },
    [calling(["always", { city: "Bern" }], ["some", { city: "Oslo" }], ["some", { city: "Rome" }]), "done"],
    { answer },
  );
  await run.output();
  expect([paid.sort(), asked, judged]).toEqual([
    ["Bern", "Oslo"],
    ["Bern", "Rome"],
    ["Oslo", "Rome"],
  ]);
  expect((await stepsOf(run)).filter((step) => step === "some:approval")).toHaveLength(2);
});

test("a node's module may export one", async () => {
  const weather = ai6.tool({ inputSchema, execute: ({ city }) => city });
  expect(await resultsOf(["weather"], [["weather", { city: "Oslo" }]], { tools: { weather } })).toEqual(["Oslo"]);
});

test.each([
  [ai6.tool({ inputSchema, execute: () => 1 }), /no name of its own/],
  [{ ask: ai6.tool({ inputSchema }) }, /"ask" has no execute/],
  [{ search: { type: "provider", id: "a.b", args: {}, inputSchema } }, /provider's own tool/],
  [{ mine: ai7.tool({ inputSchema, contextSchema: inputSchema, execute: () => 1 }) }, /contextSchema/],
  [{ old: { parameters: inputSchema, execute: () => 1 } }, /inputSchema/],
  [{ "a b": ai6.tool({ inputSchema, execute: () => 1 }) }, /its name must be/],
])("what cannot work is refused where the agent is made: %#", (source, message) =>
  expect(() => agent({ id: "a", tools: [source] })).toThrow(message),
);
