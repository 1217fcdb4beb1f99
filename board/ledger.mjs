// What one store has acknowledged, kept where no power cut reaches, and the rules that its later reports must keep.

const sumUpTo = (count) => (count * (count + 1)) / 2;

export class Ledger {
  /** The deposits are 1, 2, 3 and so on, so their sum tells a lost or doubled one. */
  deposits = 0;
  /** By number: `token` once its first step is known to be stored, and `found` once it was read whole after a cut. */
  jobs = new Map();
  ticks = 0;
  #hasLoop = false;
  #nextJob = 1;
  #awaited = new Set();
  #news = new Set();

  /** What the node is told at a boot. On the last one, it looks for every job that there has ever been. */
  plan(isLast) {
    const jobsToFind = [...this.jobs]
      .filter(([, { isStarted, found }]) => isStarted && (isLast || !found))
      .map(([job]) => job);
    this.#awaited = new Set(["balance", "tick", ...jobsToFind]);
    this.#news = new Set(isLast ? [] : ["deposited", "started"]);
    return { hasLoop: this.#hasLoop, deposits: this.deposits, nextJob: this.#nextJob, jobsToFind };
  }

  /** What has yet to happen in this boot, before the node counts as back and at work. */
  get missing() {
    return [...this.#awaited, ...this.#news].map((each) => (typeof each === "number" ? `job ${each}` : each));
  }

  /** Gives the rule that this report breaks, if any. */
  take({ type, job, token, count, amount, deposits, sum, problem }) {
    if (job !== undefined && !this.jobs.has(job)) this.jobs.set(job, {});
    const known = this.jobs.get(job);
    switch (type) {
      case "error":
        return problem;
      case "looping":
        this.#hasLoop = true;
        return undefined;
      case "tick":
        this.#awaited.delete("tick");
        // The tick that was under way at the cut may come again, and no earlier one.
        if (count < this.ticks) return `The loop went back from tick ${this.ticks} to ${count}.`;
        this.ticks = count;
        return undefined;
      case "balance":
        this.#awaited.delete("balance");
        if (deposits < this.deposits) return `${this.deposits} deposits were acknowledged, and ${deposits} are left.`;
        return sum === sumUpTo(deposits) ? undefined : `The first ${deposits} deposits add up to ${sum}.`;
      case "deposited":
        if (deposits !== amount || sum !== sumUpTo(amount))
          return `The deposit ${amount} left ${deposits} deposits, which add up to ${sum}.`;
        if (amount > this.deposits) this.#news.delete("deposited");
        this.deposits = amount;
        return undefined;
      case "started":
        known.isStarted = true;
        this.#nextJob = job + 1;
        this.#news.delete("started");
        return undefined;
      case "drawing":
        return known.token === undefined ? undefined : `The stored step of job ${job} ran again.`;
      case "using":
      case "finished":
        if (typeof token !== "string") return `Job ${job} ended as ${JSON.stringify(token)}.`;
        if (type === "using" && known.isFinished) return `Job ${job} had finished, and ran again.`;
        if (token !== (known.token ??= token)) return `The stored result of job ${job} has changed.`;
        if (type === "finished") Object.assign(known, { isFinished: true, found: this.#awaited.delete(job) });
        return undefined;
      default:
        return undefined;
    }
  }
}
