export const LIMIT = 12;

/** `floor` is the least that the small size counts as, since below it a figure is noise, such as one heartbeat. */
const COSTS = {
  cpuMs: { heading: "CPU", floor: 10 },
  serverCpuMs: { heading: "Server's CPU", floor: 10 },
  storedBytes: { heading: "Stored", floor: 4096 },
  movedBytes: { heading: "Moved", floor: 16_384 },
};

export function judge({ onlyStored }, small, large) {
  const ratios = Object.keys(large).map((name) => [name, large[name] / Math.max(small[name], COSTS[name].floor)]);
  const judged = ratios.filter(([name]) => !onlyStored || name === "storedBytes");
  return { ratios: Object.fromEntries(ratios), met: judged.every(([, ratio]) => ratio <= LIMIT), onlyStored };
}

export const verdictOf = ({ met, error }) => (error ? `failed: ${error}` : met ? "met" : "MISSED");

/** For the line that tells of a row as soon as it is measured. */
export const ratiosOf = ({ ratios = {} }) =>
  Object.entries(ratios).map(([cost, ratio]) => `${COSTS[cost].heading} ${ratio.toFixed(1)} ×`);

function cellsOf({ name, backend, size, large, ratios, met, onlyStored, error }) {
  if (error) return [name, backend, "", "", ...Object.keys(COSTS).map(() => ""), verdictOf({ error })];
  const figures = Object.keys(COSTS).map((cost) => {
    const figure = ratios[cost] === undefined ? "-" : `${ratios[cost].toFixed(1)} ×`;
    return onlyStored && cost !== "storedBytes" && cost in ratios ? `(${figure})` : figure;
  });
  return [name, backend, `${10 * size}`, large.cpuMs.toFixed(0), ...figures, verdictOf({ met })];
}

export function format({ results, uncovered }) {
  const headings = ["Row", "Back end", "Size", "CPU ms", ...Object.values(COSTS).map(({ heading }) => heading), ""];
  const table = [headings, ...results.map(cellsOf)];
  const widths = headings.map((_, column) => Math.max(...table.map((cells) => cells[column].length)));
  const pad = (cell, column) =>
    column < 2 ? cell.padEnd(widths[column]) : column < headings.length - 1 ? cell.padStart(widths[column]) : cell;
  const reasons = results.flatMap(({ name, onlyStored }) => (onlyStored ? `${name}: ${onlyStored}` : []));
  return [
    ...table.map((cells) => cells.map(pad).join("  ")),
    "",
    `${results.filter(({ met }) => met).length} of ${results.length} cost at most ${LIMIT} times as much as at a tenth of the size.`,
    ...(reasons.length > 0 ? ["Figures in brackets are not judged.", ...new Set(reasons)] : []),
    ...(uncovered.length > 0 ? [`These have no row: ${uncovered.join(", ")}.`] : []),
  ].join("\n");
}
