import { agent, executor, httpTool, tool } from "troupe";
import { describe, expect, test } from "vitest";
import { z as z4 } from "zod";
import * as mini from "zod/mini";
import { z as z3 } from "zod/v3";
import { calling, play, resultsOf, serve } from "./support.ts";

const ID = "1234567890123456789";
const find = (input, run = (args) => args) => tool({ name: "find", input, run });
const foreign = { "~standard": { version: 1, vendor: "homemade", validate: (value) => ({ value }) } };

describe.each([
  ["Zod 3", z3],
  ["Zod 4", z4],
])("with %s", (_, z) => {
  test("a model sees a tool's and an output's fields", async () => {
    const address = z.object({ city: z.string().describe("In English.") });
    const schema = z.object({ from: address, to: address, count: z.number().min(1).optional() });
    const run = play({ tools: [find(schema)], output: schema }, ['{"from":{"city":"A"},"to":{"city":"B"}}']);
    await run.output();
    const place = { properties: { city: { type: "string", description: "In English." } } };
    const shape = {
      type: "object",
      properties: { from: place, to: place, count: { minimum: 1 } },
      required: ["from", "to"],
    };
    expect(run.calls[0].tools[0].parameters).toMatchObject(shape);
    expect(run.calls[0].output).toMatchObject(shape);
  });

  test("a union travels as one field, whose references hold", async () => {
    const tree = z.lazy(() => z.object({ name: z.string(), children: z.array(tree) }));
    const made = find(z.union([z.object({ orderId: z.string() }), z.object({ tree })]));
    expect(Object.keys(made.parameters)).not.toContain("anyOf");
    const args = { tree: { name: "a", children: [{ name: "b", children: [] }] } };
    const broken = { tree: { name: "a", children: [{ name: 1, children: [] }] } };
    const asShown = tool({ name: "shown", input: made.parameters, run: () => "fits" });
    const calls = [
      ["find", { input: args }],
      ["find", { orderId: "7" }],
      ["shown", { input: args }],
      ["shown", { input: broken }],
    ];
    expect(await resultsOf([made, asShown], calls)).toEqual([
      JSON.stringify(args),
      '{"orderId":"7"}',
      "fits",
      expect.stringMatching(/^Error.*children.0.name: must be string/),
    ]);
  });

  test("dates and BigInts are written as JSON, and arrive as themselves", async () => {
    const when = z.union([z.object({ days: z.array(z.date()) }), z.object({ note: z.string() })]);
    const schema = z.object({ at: z.date().describe("When."), id: z.bigint(), when, text: z.string() });
    const written = `{"at":"2026-03-01T10:00:00+01:00","id":${ID},"when":{"days":["2026-03-02"]},"text":"2026-03-02"}`;
    const got = [];
    const actor = executor({ id: "actor", input: schema, execute: (args) => got.push(args) });
    const tools = [find(schema, (args) => got.push(args)), actor];
    const run = play({ tools, output: schema }, [calling(["find", written], ["actor", written]), written]);
    const value = {
      at: new Date("2026-03-01T09:00:00Z"),
      id: BigInt(ID),
      when: { days: [new Date("2026-03-02")] },
      text: "2026-03-02",
    };
    expect([await run.output(), ...got]).toEqual([value, value, value]);
    expect(run.calls[0].tools[0].parameters.properties).toMatchObject({
      at: { type: "string", format: "date-time", description: "When." },
      id: { type: ["integer", "string"] },
    });
  });

  test("what is no moment or no whole number goes back to the model", async () => {
    const calls = [
      { at: "2026-02-30" },
      { at: "2026-03-01T10:00:00" },
      { at: "soon" },
      { at: 5 },
      { id: 1.5 },
      { id: "" },
    ];
    const made = find(z.object({ at: z.date().optional(), id: z.bigint().optional() }));
    const results = await resultsOf(
      [made],
      calls.map((args) => ["find", args]),
    );
    expect(results).toEqual(calls.map(() => expect.stringMatching(/^Error.*(at|id): /)));
  });

  test("a type that no JSON fits is refused where the tool or agent is made", () => {
    const schema = z.object({ order: z.object({ tags: z.set(z.string()) }) });
    expect(() => find(schema)).toThrow(/tool "find" cannot be shown to a model: order.tags is of the type set/);
    expect(() => agent({ id: "a", output: schema })).toThrow(/Agent "a": output cannot be shown.*order.tags/);
  });
});

test("Zod Mini, a named schema and one that says how it is written keep their shape", () => {
  expect(find(mini.object({ id: mini.string() })).parameters.properties).toEqual({ id: { type: "string" } });
  expect(find(z4.object({ id: z4.string() }).meta({ id: "Order" })).parameters.properties).toEqual({
    id: { type: "string" },
  });
  const code = z4.custom((value) => typeof value === "string");
  expect(() => find(z4.object({ code }))).toThrow(/code is of the type custom/);
  expect(find(z4.object({ code: code.meta({ type: "string" }) })).parameters.properties.code).toEqual({
    type: "string",
  });
});

test("a schema with no JSON form needs parameters, unless it only checks", async () => {
  expect(() => find(foreign)).toThrow(/homemade, gives no JSON Schema/);
  const parameters = { type: "object", properties: { id: { type: "string" } } };
  expect(tool({ name: "find", input: foreign, parameters, run: () => 1 }).parameters).toEqual(parameters);
  expect(await play({ validate: { schema: foreign } }, ["{}"]).output()).toBe("{}");
});

test("an HTTP tool sends a date and a BigInt in full", async () => {
  const { url, requests } = await serve((_, response) => response.end("ok"));
  const input = z4.object({ at: z4.date(), id: z4.bigint() });
  const tools = ["GET", "POST"].map((method) => httpTool({ name: method, method, url, input }));
  await resultsOf(
    tools,
    tools.map(({ name }) => [name, { at: "2026-03-02", id: ID }]),
  );
  expect(requests.map(({ url, body }) => decodeURIComponent(url) + body).sort()).toEqual([
    `/?at=2026-03-02T00:00:00.000Z&id=${ID}`,
    `/{"at":"2026-03-02T00:00:00.000Z","id":"${ID}"}`,
  ]);
});
