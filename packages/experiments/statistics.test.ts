import { expect, test } from "vitest";
import { criticalT, intervalOfDifference, intervalOfMean } from "./statistics.ts";

// Student's and Wilson's figures are those of SciPy 1.17. Agresti and Min's follow from their formula.

const between = (low, high) => ({ low: expect.closeTo(low, 8), high: expect.closeTo(high, 8) });
const times = (count, value) => Array.from({ length: count }, () => value);

/** Student's own data, on the hours of sleep that two drugs gave to ten people. */
const FIRST = [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0, 2];
const SECOND = [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4];

test.each([
  [1, 12.706204736],
  [2, 4.30265273],
  [3, 3.182446305],
  [4, 2.776445105],
  [30, 2.042272456],
  [199, 1.971956544],
  [9999, 1.960201264],
])("t for %i degrees of freedom", (df, t) => expect(criticalT(df)).toBeCloseTo(t, 8));

test("a mean has Student's interval, and a share of passes Wilson's", () => {
  expect(intervalOfMean(FIRST)).toEqual(between(-0.529780414, 2.029780414));
  expect(intervalOfMean([...times(180, 1), ...times(20, 0)])).toEqual(between(0.850594188, 0.934329551));
  expect(intervalOfMean(times(10, 1))).toEqual(between(0.7224672, 1));
  expect(intervalOfMean(times(7, 0))).toEqual(between(0, 0.354330435));
  expect([intervalOfMean([]), intervalOfMean([0.5])]).toEqual([null, null]);
});

test("a difference has the paired interval, and one of passes that of Agresti and Min", () => {
  const sleep = FIRST.map((before, index) => [before, SECOND[index]] as const);
  expect(intervalOfDifference(sleep)).toEqual(between(0.700114237, 2.459885763));
  const votes = [...times(794, [1, 1]), ...times(150, [1, 0]), ...times(86, [0, 1]), ...times(570, [0, 0])];
  expect(intervalOfDifference(votes)).toEqual(between(-0.058682936, -0.021217189));
  expect(intervalOfDifference(times(3, [0, 1]))).toEqual(between(0.018580723, 1));
});
