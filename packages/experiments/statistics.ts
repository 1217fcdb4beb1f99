export interface Spread {
  mean: number;
  min: number;
  max: number;
  /** That of a sample; 0 for one value. */
  stdev: number;
}

/** A confidence interval of 95%. */
export interface Interval {
  low: number;
  high: number;
}

const CONFIDENCE = 0.95;
/** The normal distribution has that share of its mass within so many standard deviations. */
const Z = 1.959963984540054;

export const sum = (terms: readonly number[]): number => terms.reduce((total, term) => total + term, 0);

/** Without the noise that sums of decimals leave in the last digits, so that equal figures compare as equal. */
export const rounded = (value: number): number => Number(value.toPrecision(12));

export function spreadOf(values: readonly number[]): Spread | null {
  if (values.length === 0) return null;
  const mean = sum(values) / values.length;
  const variance = sum(values.map((value) => (value - mean) ** 2)) / Math.max(values.length - 1, 1);
  const [min, max] = [Math.min(...values), Math.max(...values)];
  return min === max ? { mean: min, min, max, stdev: 0 } : { mean, min, max, stdev: Math.sqrt(variance) };
}

/** The mass of Student's distribution within ±√df·tan(angle), which for whole degrees of freedom is a finite series. */
function massWithin(angle: number, df: number): number {
  const isOdd = df % 2 === 1;
  const cosine = Math.cos(angle);
  let [series, term] = [0, isOdd ? cosine : 1];
  for (let power = df % 2; power <= df - 2; power += 2) {
    series += term;
    term *= (cosine ** 2 * (power + 1)) / (power + 2);
  }
  return isOdd ? (2 / Math.PI) * (angle + Math.sin(angle) * series) : Math.sin(angle) * series;
}

/** How many standard errors an interval reaches to either side, with so many degrees of freedom. */
export function criticalT(df: number): number {
  let [low, high] = [0, Math.PI / 2];
  while (high - low > 1e-15) {
    const middle = (low + high) / 2;
    if (massWithin(middle, df) < CONFIDENCE) low = middle;
    else high = middle;
  }
  return Math.sqrt(df) * Math.tan(low);
}

const around = (centre: number, reach: number, least = -Infinity, most = Infinity): Interval => ({
  low: Math.max(least, centre - reach),
  high: Math.min(most, centre + reach),
});

function studentInterval(values: readonly number[]): Interval | null {
  const spread = spreadOf(values);
  if (!spread || values.length < 2) return null;
  return around(spread.mean, (criticalT(values.length - 1) * spread.stdev) / Math.sqrt(values.length));
}

const isPassOrFail = (score: number) => score === 0 || score === 1;

/** Student's interval; or for passes and fails Wilson's, since Student's would call ten passes out of ten a certainty. */
export function intervalOfMean(scores: readonly number[]): Interval | null {
  if (scores.length === 0 || !scores.every(isPassOrFail)) return studentInterval(scores);
  const [count, passes] = [scores.length, sum(scores)];
  const reach = Z * Math.sqrt((passes * (count - passes)) / count + Z ** 2 / 4);
  const { low, high } = around((passes + Z ** 2 / 2) / (count + Z ** 2), reach / (count + Z ** 2));
  return { low: passes === 0 ? 0 : low, high: passes === count ? 1 : high };
}

/**
 * For the mean of `after - before`. Student's paired interval; or for passes and fails that of Agresti and Min, which
 * adds half a case to each of the four ways in which a pair can come out.
 */
export function intervalOfDifference(pairs: readonly (readonly [before: number, after: number])[]): Interval | null {
  const changes = pairs.map(([before, after]) => after - before);
  if (pairs.length === 0 || !pairs.flat().every(isPassOrFail)) return studentInterval(changes);
  const [count, net, changed] = [pairs.length + 2, sum(changes), sum(changes.map(Math.abs)) + 1];
  return around(net / count, (Z * Math.sqrt(changed - net ** 2 / count)) / count, -1, 1);
}
