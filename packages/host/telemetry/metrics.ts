import type { HandlerCall, Interceptor, RunSummary, StepCall } from "#core";
import type { Session } from "#runtime";
import { Series } from "./series.ts";

const SECONDS = [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 300, Infinity];

const gauge = (name: string, help: string) => new Series(name, "gauge", help);

/** Counts what this node does, and tells that with what it holds now. */
export class Metrics implements Interceptor {
  readonly #runs = new Series("troupe_runs_ended_total", "counter", "Runs that ended on this node.");
  readonly #messages = new Series("troupe_messages_total", "counter", "Attempts at messages that ended here.");
  readonly #steps = new Series("troupe_step_duration_seconds", "histogram", "Attempts at steps.", SECONDS);
  readonly #tokens = new Series("troupe_model_tokens_total", "counter", "Tokens that models counted.");
  readonly #cost = new Series("troupe_model_cost_usd_total", "counter", "What the models of known price cost.");

  handler({ executor }: HandlerCall, next: () => Promise<unknown>): Promise<unknown> {
    const count = (outcome: string) => () => void this.#messages.add(1, { executor, outcome });
    const handling = next();
    handling.then(count("ok"), count("error"));
    return handling;
  }

  step(call: StepCall, next: () => Promise<unknown>): Promise<unknown> {
    const began = performance.now();
    const count = (outcome: string) => () => {
      this.#steps.add((performance.now() - began) / 1000, { executor: call.executor, outcome });
      this.#countModel(call);
    };
    const running = next();
    running.then(count("ok"), count("error"));
    return running;
  }

  #countModel({ attributes = {} }: StepCall): void {
    const { "gen_ai.request.model": model, "troupe.cost_usd": cost } = attributes;
    if (typeof model !== "string") return;
    for (const type of ["input", "output"])
      this.#tokens.add(Number(attributes[`gen_ai.usage.${type}_tokens`] ?? 0), { model, type });
    if (typeof cost === "number") this.#cost.add(cost, { model });
  }

  ended({ workflow, status }: RunSummary): void {
    this.#runs.add(1, { workflow, status });
  }

  async render({ node, env }: Session): Promise<string> {
    const { slots = env.slots, busy = 0, runs = 0, waiting = [], stranded = [] } = node?.workload() ?? {};
    const backlog = gauge(
      "troupe_waiting_work",
      "Messages of this node's runs that no node has taken, by what they lack.",
    );
    for (const [workflow, counts] of waiting) {
      for (const [reason, count] of Object.entries(counts)) backlog.add(count, { workflow, reason });
    }
    const withoutCode = gauge("troupe_runs_stranded", "Runs of this store that no live node has the code for.");
    for (const { workflow, version = "", runs: count } of stranded)
      withoutCode.add(count, { workflow, version: String(version) });
    const outbox = await env.domains?.outbox.status().catch(() => undefined);
    return [
      backlog,
      withoutCode,
      gauge("troupe_slots", "Handlers that this node can run at once.").add(slots),
      gauge("troupe_slots_busy", "Handlers at work.").add(busy),
      gauge("troupe_runs_owned", "Runs that this node coordinates.").add(runs),
      ...(outbox ? [gauge("troupe_outbox_messages", "What this domain holds for others.").add(outbox.messages)] : []),
      ...[this.#runs, this.#messages, this.#steps, this.#tokens, this.#cost],
      gauge("process_resident_memory_bytes", "This process's memory.").add(process.memoryUsage.rss()),
      new Series("process_cpu_seconds_total", "counter", "Its processor time.").add(
        (process.cpuUsage().user + process.cpuUsage().system) / 1e6,
      ),
    ].join("");
  }
}
