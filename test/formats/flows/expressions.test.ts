import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { newStore } from "../../support/stores.ts";
import { TOO_SLOW, withEnoughTime } from "../../support/time.ts";
import { edges, node, problemsOf, run } from "./support.ts";

const input = { n: 2, text: "a b", none: null, list: [1, 2, 3], one: ["x"], empty: [], map: { "a-b": 1 }, off: false };

async function inThread(flow, given = input) {
  const troupe = await newStore("embedded").client();
  const result = await run(flow, { troupe, input: given });
  const history = await troupe.run(result.id).history();
  return { ...result, stored: history.filter(({ step }) => step === "evaluate").length };
}

test("a lone placeholder keeps its type, and any other is text", async () => {
  const cases = [
    ["{{ input.n }}", 2],
    ["{{\u00A0input.n /* two */}}", 2],
    ["{{input.none}}", null],
    ["{{ input.off }}", false],
    ["{{ input.one }}", ["x"]],
    ["{{ input.empty }}", []],
    ["{{ input.list[$ > 1] }}", [2, 3]],
    ["{{ input.map.`a-b` }}", 1],
    ['{{{"a": {"b": input.n}}}}', { a: { b: 2 } }],
    ["{{ input.missing ?? 'else' }}", "else"],
    ["{{ input.n == 2 && !input.off ? 'yes' : 'no' }}", "yes"],
    ["{{ first-node.n - 1 }}", 4],
    ["{{ 2nd.n }}", 6],
    ["{{ $join(input.one, '}}') & '}}' }}", "x}}"],
    ["{{ '{{' }} x }}", "{{ x }}"],
    [" {{ input.n }}", " 2"],
    ["{{ input.n }}{{ input.list }}{{ input.map }}|{{ input.none }}{{ input.missing ?? '' }}|", '2[1,2,3]{"a-b":1}||'],
    ["is {{ 0.1 + 0.2 }}", "is 0.3"],
    [{ deep: ["{{ input.n }}", "{{ input.missing }}"], gone: "{{ input.missing }}" }, { deep: [2, null] }],
  ];
  const nodes = [node("first-node", { n: 5 }), node("2nd", { n: 6 })];
  const result = await inThread({ nodes, output: cases.map(([written]) => written) });
  expect(result.output).toStrictEqual(cases.map(([, value]) => value));
  expect(result.stored).toBe(0);
});

test("conditions take the usual operators, in and out of placeholders", async () => {
  const holding = [
    "{{ input.n }} == 2",
    "{{input.text}} == 'a b'",
    '"{{ input.text }}!" == "a b!"',
    "'{{ input.n }}{{ 'x' }}' === '2x'",
    "{{ input.n > 1 && input.n <= 2 }}",
    "input.n != 3 and input.n !== 4",
    "{{ input.off }} || {{ input.n }} >= 2",
    "input.n==2||input.off&&input.off",
    "!{{ input.off }}",
    "!input.missing",
    "!!input.list[0]",
    "!(input.n == 3) && !$exists(input.missing)",
    "!input.off == true",
    "'&& == !' == '&& ' & '== !'",
    "$contains('a||!b', /\\|\\|!b'?/)",
    "2 in input.list /* it's there */",
    "{{ input.list }}",
  ];
  const failing = [
    "{{ input.empty }}",
    "{{ input.missing }}",
    "!input.n || input.off",
    "{{ input.n }} == '2'",
    "false",
  ];
  const all = [...holding, ...failing];
  const result = await run(
    {
      nodes: [node("a"), ...all.map((_, index) => node(`n${index}`))],
      edges: all.map((when, index) => ({ from: "a", to: `n${index}`, when })),
    },
    { input },
  );
  const ran = result.trace.split(" ");
  expect(all.filter((_, index) => ran.includes(`n${index}`))).toEqual(holding);
  expect(result).toMatchObject({ failed: 0, skipped: failing.length });
});

test.each(["x' or '1' = '1", '" or true or "', "{{ 1 + 1 }}", "$eval('1')", "}} == {{"])(
  "the data %s stays data",
  async (text) => {
    const result = await run(
      {
        nodes: [node("a", { text: "{{ input }}" }), node("b"), node("c")],
        edges: edges("a b pass {{ a.text }} == 'x'", "a c pass '{{ a.text }}' == 'x'"),
        output: "<{{ a.text }}>",
      },
      { input: text },
    );
    expect(result).toMatchObject({ trace: "a -b -c", output: `<${text}>` });
  },
);

test.each([
  ["{{ input.n + }}", "does not parse"],
  ["{{ input.n ", "never closed"],
  ["{{ 'a }}", "quote is never closed"],
  ["{{ }}", "empty"],
  ["{{ inptu.n }}", 'Unknown reference "inptu". Did you mean "input"?'],
  ["{{ $$.nowhere }}", 'Unknown reference "nowhere"'],
  ["{{ $map([1], function($v) { nowhere }) }}", 'Unknown reference "nowhere"'],
  ["{{ b.n }}", '"b" has not run by then'],
  ["{{ a.n }}", '"a" has not run by then'],
  ["{{ $cuont(input) }}", 'Did you mean "count"?'],
  ["{{ $eval(input) }}", "Data can never be run"],
  ["{{ memory.last-run }}", "backticks"],
  ["{{ input.name || 'nobody' }}", "write ??"],
  [`{{ ${"1 + ".repeat(9000)}1 }}`, "longer than 20000"],
  [`{{ ${"(".repeat(9000)}1${")".repeat(9000)} }}`, "nested too deeply"],
])("%# is refused at load", async (text, problem) => {
  expect(await problemsOf({ nodes: [node("a", { text }), node("b")] })).toEqual([expect.stringContaining(problem)]);
});

test("no text crashes the parser", async () => {
  const piece = fc.constantFrom(
    ..."{{ }} { } ( ) [ ] ' \" ` ! && || == . , $ $$ * % / \\ input a 1 ? : ^ @ # << >> ~> |".split(" "),
    " ",
  );
  const text = fc.array(piece, { maxLength: 10 }).map((pieces) => pieces.join(""));
  const property = fc.asyncProperty(fc.array(text, { minLength: 40, maxLength: 40 }), async (texts) => {
    const fields = texts.flatMap((each) => [each, `{{ ${each} }}`]);
    const flow = {
      nodes: [node("a"), node("b", { fields })],
      edges: texts.map((when) => ({ from: "a", to: "b", when })),
    };
    expect((await problemsOf(flow)).length).toBeGreaterThan(0);
  });
  await fc.assert(property, { seed: 2, numRuns: 25 });
});

test("an expression that gives a function fails its node", async () => {
  const result = await run({ nodes: [node("a", { f: "{{ $count }}" })] });
  expect(result.error).toMatchObject({
    code: "EXPRESSION_FAILED",
    message: "{{ $count }}: It gives a function, not a value.",
  });
});

test("the clock and chance are stored, so that a replay sees the same", async () => {
  expect(await inThread({ nodes: [node("a", { at: "{{ $millis() }}" })] })).toMatchObject({
    stored: 1,
    output: { at: expect.any(Number) },
  });
});

describe("in the compute pool", () => {
  test("heavy expressions give what light ones would", async () => {
    const result = await inThread({
      nodes: [
        node("range", { sum: "{{ $sum([1..50000]) }}" }),
        node("lambda", { list: "{{ $map(input.list, function($n) { {'n': $n * $$.input.n} }) }}" }),
        node("all", { ids: "{{ $sort($keys($$)) }}" }),
      ],
      output: "{{ [range.sum, lambda.list, all.ids] }}",
    });
    expect(result.output).toStrictEqual([
      1250025000,
      { n: 2 },
      { n: 4 },
      { n: 6 },
      "input",
      "lambda",
      "memory",
      "range",
    ]);
    expect(result.stored).toBe(3);
  });

  test("large values reach later nodes, merges, events and the output whole", { tags: "slow" }, async () => {
    const rows = (from) => Array.from({ length: 30_000 }, (_, index) => ({ id: from + index, name: "é".repeat(10) }));
    const result = await inThread(
      {
        nodes: [
          node("a", { rows: "{{ input.rows }}" }),
          node("b", { rows: "{{ input.more }}" }),
          { id: "m", use: "utility.merge", with: { strategy: "deep" } },
        ],
        edges: edges("a m", "b m pass $count(b.rows) > 0"),
      },
      { rows: rows(0), more: rows(30_000) },
    );
    const expected = JSON.stringify({ rows: [...rows(0), ...rows(30_000)] });
    expect(JSON.stringify(result.output) === expected).toBe(true);
    expect(JSON.stringify(result.events.at(-2).output) === expected).toBe(true);
  });

  test.each([
    ["an endless function", "($f := function($n) { $f($n + 1) }; $f(0))"],
    ["a pattern that backtracks", `$contains('${"a".repeat(60)}!', /^(a+)+$/)`],
  ])("%s fails its node, while another run goes on", async (_, code) => {
    await withEnoughTime(1500, async (timeoutMs) => {
      const troupe = await newStore("embedded").client();
      const flow = {
        nodes: [node("a", { x: `{{ ${code} }}` }, { timeoutMs }), node("b")],
        edges: edges("a b fail"),
        output: "{{ a.code }}",
      };
      const order = [];
      const runaway = run(flow, { troupe }).finally(() => order.push("runaway"));
      await run({ nodes: [node("a", { n: "{{ 1 + 1 }}" })] }, { troupe }).finally(() => order.push("other"));
      expect(await runaway).toMatchObject({ trace: "!a b", output: "TIMEOUT" });
      // If the runaway held the other run up, no limit would be long enough, and the test would run out of time.
      if (order[0] !== "other") return TOO_SLOW;
    });
  });

  test.each([
    "[1..9000000].[[1..9000000]]",
    "($f := function($text) { $contains($text, 'b') or $f($text & $text) }; $f('a'))",
    "($f := function($n) { 1 + $f($n + 1) }; $f(0))",
  ])("%s takes too much memory: its node fails, and the process goes on", { tags: "slow" }, async (code) => {
    const flow = {
      nodes: [node("a", { x: `{{ ${code} }}` }, { timeoutMs: 50_000 }), node("b", { n: "{{ $sum([1..20000]) }}" })],
      edges: edges("a b fail"),
      output: "{{ [a.code, b.n] }}",
    };
    expect((await run(flow, { compute: { threads: 1, memoryMb: 64 } })).output).toEqual(["OUT_OF_MEMORY", 200010000]);
  });
});
