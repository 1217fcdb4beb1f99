export function median(numbers) {
  const sorted = numbers.toSorted((a, b) => a - b);
  return (sorted[Math.floor((sorted.length - 1) / 2)] + sorted[Math.floor(sorted.length / 2)]) / 2;
}

/**
 * The standard error of the samples' median, as a share of it. It goes by their median distance from it, so that one
 * disturbed sample does not count for more than it does in the median itself.
 */
export function errorOfMedian(numbers) {
  const middle = median(numbers);
  const deviation = 1.4826 * median(numbers.map((number) => Math.abs(number - middle)));
  return numbers.length > 2 && middle !== 0
    ? (1.2533 * deviation) / Math.sqrt(numbers.length) / Math.abs(middle)
    : null;
}
