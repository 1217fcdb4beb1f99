import { readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { cast, evaluate, toText, typeOf } from "../../../packages/formats/foresthub/run/index.ts";
import { expr, loaded, outputOf, set, simulated, startup, text, variable } from "./support.ts";

const cases = JSON.parse(readFileSync(new URL("expression-cases.json", import.meta.url), "utf8"));

/** A workflow that stores the expression's value in `result`. */
function computing({ expression, values, dataType }) {
  const given = values.map(({ type, value }, index) => variable(`v${index}`, type, value));
  const value = expr(dataType, expression, ...given.map(({ uid }) => uid));
  const nodes = [set("compute", "result", value), set("show", "shown", text("${}", "result"))];
  return startup(nodes, { declaredVariables: [...given, variable("result", dataType), variable("shown", "string")] });
}

describe("the format's cases, each through a whole workflow", () => {
  test.each(cases)("$expression as $dataType", async (each) => {
    const { output, error } = await (await simulated(computing(each))).result();
    if (each.error) expect(error).toMatchObject({ code: "NODE_FAILED", executor: "compute" });
    else expect(output.shown).toBe(each.text);
  });
});

test.each([
  ["-9223372036854775808 / -1", [], "int", -(2n ** 63n)],
  ["${} - 1", [-(2n ** 63n)], "int", 2n ** 63n - 1n],
  ["${}", ["99999999999999999999"], "int", 2n ** 63n - 1n],
  ["${}", ["-inf"], "float", -Infinity],
  ["${}", [1.5e-7], "string", "0.00000015"],
  ['${} == "arb"', ["a\rb"], "bool", true],
  ['${} == "a\\n\\"b"', ['a\n"b'], "bool", true],
  ["${} < ${}", ["\uff5e", "\u{1f600}"], "bool", true],
  ["+2 - -3 -4", [], "int", 1n],
  ["1 +\n2", [], "int", SyntaxError],
  ["${} + 1", [NaN], "float", SyntaxError],
  ["${}", [new Uint8Array(1)], "string", TypeError],
  ["str(${})str(${})", [1n, 2n], "string", "12"],
])("%j of %s", (expression, values, dataType, expected) => {
  const run = () => evaluate({ expression, values, dataType });
  if (typeof expected === "function") expect(run).toThrow(expected);
  else expect(run()).toBe(expected);
});

describe("seeded fuzzing", () => {
  const tokens =
    '${} int( float( bool( str( ( ) " \\ + - * / % ! && || == != < <= > >= 0 1 9223372036854775807 . f e true false ? &';
  const piece = fc.oneof(
    { weight: 9, arbitrary: fc.constantFrom(" ", "\t", ...tokens.split(" ")) },
    fc.string({ unit: "binary" }),
  );
  const value = fc.oneof(
    fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n),
    fc.double(),
    fc.boolean(),
    fc.string({ unit: "binary" }),
  );
  const types = fc.constantFrom("int", "float", "bool", "string");

  test("any text gives a value of its type, or an error of the language's own", () => {
    let evaluated = 0;
    const property = fc.property(
      fc.array(piece, { maxLength: 30 }),
      fc.infiniteStream(value),
      types,
      (pieces, stream, dataType) => {
        const expression = pieces.join("");
        const values = [...stream.take(expression.split("${}").length - 1)];
        let result;
        try {
          result = evaluate({ expression, values, dataType });
        } catch (error) {
          return /^(A value is missing|It divides by zero|.* does not fit in a 64-bit int)/s.test(error.message);
        }
        evaluated += Number(dataType !== "string");
        return typeOf(result) === dataType && (dataType !== "int" || BigInt.asIntN(64, result) === result);
      },
    );
    fc.assert(property, { seed: 7, numRuns: 10_000 });
    expect(evaluated).toBeGreaterThan(500);
  });

  test("a float's text has no exponent, and reads back the same", () => {
    const readsBack = (float) =>
      void expect([/e/.test(toText(float)), cast(toText(float), "float")]).toEqual([false, float]);
    fc.assert(fc.property(fc.double(), readsBack), { seed: 7, numRuns: 2000 });
  });

  test.each(["(", "!", "-", "1+", "9", '"\\', "int(", " "])(
    "a long run of %j ends, and does not overflow the stack",
    (unit) => {
      let outcome;
      try {
        outcome = typeof evaluate({ expression: `${unit.repeat(200_000)}\${}`, values: [1n], dataType: "int" });
      } catch (error) {
        outcome = error.message;
      }
      expect(outcome).toMatch(/^bigint$|nested more than 256|does not fit|is missing/);
    },
  );
});

test("a heavy expression is worked out in the compute pool", async () => {
  const steps = [];
  const interceptors = [{ step: (call, next) => (steps.push(call.step), next()) }];
  const workflow = computing({
    expression: `${"1+".repeat(50_000)}\${}`,
    values: [{ type: "int", value: 5 }],
    dataType: "int",
  });
  expect(await outputOf(workflow, { interceptors })).toMatchObject({ result: 50_005 });
  expect(steps).toContain("evaluate");
});

describe("pitfalls", () => {
  const [float, string] = [[{ type: "float", value: 7 }], [{ type: "string", value: "open" }]];
  const warningsOf = async (expression, values, edge = undefined) => {
    const warnings = [];
    await loaded(computing({ expression, values, dataType: "float" }), {
      edge,
      onWarning: ({ message }) => warnings.push(message),
    });
    return warnings;
  };

  test.each([
    ["${} / 2", float, /7\.0 \/ 2 gives 3/],
    ["float(${}) / 2", [{ type: "int", value: 7 }], /7\.0 \/ 2 gives 3/],
    ['"${}" == "open"', string, /quotes of its own/],
    ["${} ? 10 : 20", float, /ends before "\?"/],
    ["6 & 3", [], /ends before "&"/],
    ["${} = 5", float, /ends before "="/],
    ["1e3", [], /ends before "e"/],
    ["(2 + 3", [], /closing bracket/],
    ["4 +", [], /will fail/],
  ])("%s earns a warning, and is refused in strict mode", async (expression, values, warning) => {
    expect(await warningsOf(expression, values)).toEqual([expect.stringMatching(warning)]);
    await expect(warningsOf(expression, values, { strictExpressions: true })).rejects.toThrow(warning);
  });

  test.each([
    ["${} / 2.0", float],
    ["1.0 * ${} / 2", float],
    ['${} == "open"', string],
  ])("%s earns none", async (expression, values) => {
    expect(await warningsOf(expression, values)).toEqual([]);
  });
});
