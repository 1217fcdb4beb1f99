// The client: it starts runs, answers their questions and collects their results, as an application would.
import { setTimeout as delay } from "node:timers/promises";
import { account, workflows } from "./workloads.mjs";

const ENDED = new Set(["done", "failed", "cancelled"]);
const PAUSE_MS = 250;

export class Driver {
  /** By run id: `{ status, outputs, error? }`. */
  results = {};
  counts = { repeatedRequests: 0, resumedRuns: 0 };
  open = new Set();
  lastEndedAt = Date.now();
  #stopped = false;

  constructor(troupe) {
    this.troupe = troupe;
  }

  /** The only failure that a client may answer by trying again. `request` is told whether it is a repeat. */
  async #insist(request) {
    for (let repeat = false; ; repeat = true) {
      try {
        return await request(repeat);
      } catch (error) {
        if (error.code !== "STORE_UNAVAILABLE" || this.#stopped) throw error;
        this.counts.repeatedRequests++;
        await delay(PAUSE_MS);
      }
    }
  }

  launch(planned) {
    const { id } = planned;
    this.open.add(id);
    this.lastEndedAt = this.open.size === 1 ? Date.now() : this.lastEndedAt;
    void this.#follow(planned)
      .catch(({ code, message }) => ({ status: "out of reach", outputs: [], error: { code, message } }))
      .then((result) => {
        if (this.#stopped) return;
        this.results[id] = result;
        this.open.delete(id);
        this.lastEndedAt = Date.now();
      });
  }

  async #follow({ id, kind, answer, thinkMs, ...input }) {
    const run = await this.#insist(() => this.troupe.start(workflows[kind], input, { id }));
    // An answer that was accepted is never given again: if it was lost, the run must be seen to hang.
    for (let answered = false; !this.#stopped;) {
      const { status, outputs, error, questions } = await this.#insist(() => run.settled());
      if (ENDED.has(status)) return { status, outputs, error };
      if (error?.code === "CRASH_LOOP") await this.#resume(run);
      else if (questions.length > 0 && !answered) answered = await this.#answer(run, questions[0].id, answer, thinkMs);
      else await delay(PAUSE_MS);
    }
  }

  async #answer(run, questionId, answer, thinkMs) {
    await delay(thinkMs);
    await this.#insist((repeat) =>
      run.answer(questionId, answer).catch((error) => {
        if (!repeat || error.code !== "ALREADY_ANSWERED") throw error;
      }),
    );
    return true;
  }

  async #resume(run) {
    await this.#insist(() => run.resume());
    this.counts.resumedRuns++;
  }

  /** An account that is set aside holds up transfers whose own runs look well. */
  async resumeAccounts(names) {
    for (const name of names) {
      const run = this.troupe.actor(account, name);
      const { error } = await run.status().catch(() => ({}));
      if (error?.code === "CRASH_LOOP") await this.#resume(run);
    }
  }

  /** What the store says at the end. An account that cannot be read is left out, for the checker to miss. */
  async survey(names) {
    const accounts = {};
    for (const name of names) {
      accounts[name] = await this.#insist(() => this.troupe.actor(account, name).state()).catch(() => undefined);
    }
    try {
      const runs = await this.#insist(() => this.troupe.runs());
      return { accounts, listed: Object.fromEntries(runs.map(({ id, status }) => [id, status])) };
    } catch ({ code, message }) {
      return { accounts, listed: {}, listError: `${code} ${message}` };
    }
  }

  stop() {
    this.#stopped = true;
  }
}
