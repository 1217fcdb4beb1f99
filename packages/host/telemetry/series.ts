type Labels = Readonly<Record<string, string>>;

/** Executors may be named after data, so a metric's label sets are bounded. The rest are counted together. */
const MAX_LABEL_SETS = 1000;
const OTHERS = '{overflow="true"}';

function labelText(labels: Labels): string {
  const escape = (text: string) => text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n");
  const pairs = Object.entries(labels).map(([name, value]) => `${name}="${escape(value)}"`);
  return pairs.length > 0 ? `{${pairs.join(",")}}` : "";
}

/** One metric, in Prometheus's text format. A histogram's values are its buckets' counts, then the sum. */
export class Series {
  readonly #values = new Map<string, number[]>();

  constructor(
    private readonly name: string,
    private readonly type: "counter" | "gauge" | "histogram",
    private readonly help: string,
    private readonly bounds: readonly number[] = [],
  ) {}

  add(amount: number, labels: Labels = {}): this {
    const text = labelText(labels);
    const key = this.#values.has(text) || this.#values.size < MAX_LABEL_SETS ? text : OTHERS;
    const before = this.#values.get(key) ?? [];
    const counts = this.bounds.map((bound, index) => (before[index] ?? 0) + Number(amount <= bound));
    this.#values.set(key, [...counts, (before.at(-1) ?? 0) + amount]);
    return this;
  }

  #linesOf(labels: string, values: number[]): string[] {
    const { name } = this;
    if (this.type !== "histogram") return [`${name}${labels} ${values[0]}`];
    const before = labels ? `${labels.slice(0, -1)},` : "{";
    return [
      ...this.bounds.map(
        (bound, index) => `${name}_bucket${before}le="${bound === Infinity ? "+Inf" : bound}"} ${values[index]}`,
      ),
      `${name}_sum${labels} ${values.at(-1)}`,
      `${name}_count${labels} ${values.at(-2)}`,
    ];
  }

  toString(): string {
    const lines = [...this.#values].flatMap(([labels, values]) => this.#linesOf(labels, values));
    return [`# HELP ${this.name} ${this.help}`, `# TYPE ${this.name} ${this.type}`, ...lines, ""].join("\n");
  }
}
