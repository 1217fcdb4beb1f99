// One seed: it draws a cluster, operations and faults, runs them, and gives the promises that were broken.
import { createHash } from "node:crypto";
import { Audit } from "./audit.mjs";
import { Cluster } from "./cluster.mjs";
import { FAULTS, inject } from "./faults.mjs";
import { loadKernel, resetKernel } from "./kernel.mjs";
import { launch, OPERATIONS } from "./operations.mjs";
import { Random } from "./random.mjs";
import { current, Process, Scheduler, sleep } from "./scheduler.mjs";
import { defineCode } from "./workflows.mjs";
import { WORKLOADS } from "./workloads.mjs";

/** No seed needs a tenth of this. */
const MOST_EVENTS = 1_000_000;
const LONGEST_AUDIT_MS = 300_000;

class Simulation {
  scheduler = new Scheduler();
  director = new Process(this.scheduler, "director");
  clusters = [];
  trace = [];
  violations = [];
  counts = {};
  /** What `run.export` gave. */
  exports = [];
  /** The items of each backup. */
  backups = [];
  /** How often each step has failed on purpose. */
  failures = new Map();
  /** Whether anything has happened that may make an effect repeat. */
  disturbed = false;
  /** When the last fault ends, when the last wrong clock is set right, and until when stale work may begin. */
  calmAt = 0;
  clocksRightAt = -1;
  staleWorkUntil = -1;
  largestSkewMs = 0;
  #hash = createHash("sha256");
  #numbers = new Map();
  #moments = 0;
  #flood;
  #isDrawing = true;
  #isOver = false;

  /** Each seed leaves out many workloads, operations and faults, so that the rest meet more often. */
  constructor(kernel, releases, seed, showsJournals) {
    const random = new Random(seed);
    Object.assign(this, { kernel, releases, random, showsJournals, code: releases[0] });
    this.workloads = random.some(WORKLOADS, random.pick([0.1, 0.2, 0.5]));
    const share = random.pick([0.3, 0.6, 1]);
    this.operations = OPERATIONS.filter(({ isAlwaysDrawn }) => isAlwaysDrawn || random.chance(share));
    this.faults = random.chance(0.2) ? [] : random.some(FAULTS, random.pick([0.15, 0.5]));
    // Operations meet more often on a few runs, and the seed is quicker.
    this.mostStarts = random.pick([1, 2, 2, 4]);
    this.mostForks = random.pick([2, 3, 5]);
    this.latencyMs = random.pick([1, 3, 20]);
    // Enough of them make a keyed actor trim its history.
    this.hasBulkyMessages = random.chance(0.05);
    this.#flood = random.chance(0.04) ? random.between(100, 140) : undefined;
  }

  /** In a few seeds, once: so many messages that their ids move out of their receiver's state. */
  takeFlood() {
    const flood = this.#flood;
    this.#flood = undefined;
    return this.hasBulkyMessages ? undefined : flood;
  }

  /** A line of the trace that the digest leaves out, since it is written only on request. */
  detail(text) {
    this.trace.push([this.scheduler.now, text]);
  }

  note(text) {
    this.#hash.update(text);
    this.detail(text);
  }

  violate(rule, detail) {
    this.note(`BROKEN ${rule}: ${detail}`);
    if (!this.violations.some((known) => known.detail === detail)) this.violations.push({ rule, detail });
  }

  count(name) {
    this.counts[name] = (this.counts[name] ?? 0) + 1;
  }

  newName(prefix) {
    this.#numbers.set(prefix, this.named(prefix) + 1);
    return prefix + this.named(prefix);
  }

  /** How many names have been made with this prefix. */
  named(prefix) {
    return this.#numbers.get(prefix) ?? 0;
  }

  /** Orders what happens within one millisecond too. */
  moment() {
    return ++this.#moments;
  }

  /** Moves the calendar on for everyone, as if all had been suspended together. */
  skip(ms) {
    this.note(`${ms} ms pass`);
    this.scheduler.skippedMs += ms;
    for (const { server } of this.clusters) server.queue.checkTimers();
  }

  #addCluster(name, nodes, clients) {
    const cluster = new Cluster(this, name, this.random.chance(0.8));
    this.clusters.push(cluster);
    for (let count = 0; count < nodes + clients; count++) cluster.join(count < nodes ? "node" : "client");
    return cluster;
  }

  /** Where exported runs are imported. */
  secondCluster() {
    return this.clusters[1] ?? this.#addCluster("b", 1, 0);
  }

  /** Starts a process in place of one that has gone. */
  replace({ cluster, isNode }, afterMs) {
    this.calmAt = Math.max(this.calmAt, this.scheduler.now + afterMs);
    this.scheduler.after(afterMs, this.director, () => cluster.join(isNode ? "node" : "client"));
  }

  /** Every process that starts from now on has the next release. */
  upgrade() {
    this.code = this.releases[1];
    for (const cluster of this.clusters) cluster.join("node");
  }

  /** Gives the process that does it. */
  #drawOperation() {
    const { random } = this;
    const usual = random.chance(0.75) ? this.clusters[0] : random.pick(this.clusters);
    const runs = [...usual.model.runs.values()].filter(({ wasRefused }) => !wasRefused);
    const possible = this.operations.filter(({ on, when }) => (!on || runs.some(on)) && (!when || when(this)));
    const operation = random.pickWeighted(possible);
    if (!operation) return;
    const member = random.pick((operation.where?.(this) ?? usual).up);
    if (member) launch(operation, member, operation.on && random.pickRecent(runs.filter(operation.on)));
    return member;
  }

  /** Half of the faults strike between two requests, often those of the operation that `busy` has just begun. */
  #drawFault(busy) {
    const { random, scheduler } = this;
    const { up } = random.pick(this.clusters);
    const member = (random.chance(0.4) && busy) || random.pick([...up, ...up.filter(({ isNode }) => isNode)]);
    const fault = random.pick(this.faults.filter(({ needsNetwork }) => member?.cluster.distributed || !needsNetwork));
    if (!member || !fault) return;
    const strike = (afterMs) =>
      scheduler.after(afterMs, this.director, () => this.#isDrawing && member.isUp && inject(fault, member));
    if (random.chance(0.5)) return strike(random.between(0, 4 * this.latencyMs));
    let requests = random.between(1, 12);
    member.link.onRequest = () => --requests === 0 && strike(0);
  }

  async #direct() {
    const { random, scheduler } = this;
    this.#addCluster("a", random.between(1, 3), random.between(1, 2));
    const faultOdds = random.pick([0.06, 0.2]);
    for (let left = random.between(10, 32); left > 0; left--) {
      // Most come close together, so that they overlap.
      await sleep(random.between(0, random.pick([1, 5, 5, 30, 30, 200, 1000])));
      const busy = this.#drawOperation();
      if (random.chance(faultOdds)) this.#drawFault(busy);
    }
    await sleep(10 * this.latencyMs);
    this.#isDrawing = false;
    do await sleep(this.calmAt - scheduler.now + 2);
    while (scheduler.now <= this.calmAt);

    this.note("the faults are over");
    // A node that began to join during an outage may still give up.
    const hasNode = ({ up }) => up.some((each) => each.isNode && each.code === this.code && each.isHosting);
    for (const cluster of this.clusters) if (!hasNode(cluster)) cluster.join("node");
    const audits = this.clusters.map((cluster) => new Audit(cluster));
    const until = scheduler.now + LONGEST_AUDIT_MS;
    const reach = async (isReached) => {
      while (!audits.every(isReached) && scheduler.now < until) await sleep(100);
    };
    await reach(({ phase }) => phase !== "waiting");
    for (const audit of audits) audit.finish();
    await reach(({ phase }) => phase === "over");
    if (scheduler.now >= until) this.violate("stuck", "A call of the audit never returns.");
    this.#isOver = true;
  }

  async run() {
    const { scheduler } = this;
    const crashed = (error) => this.violate("process-crashed", `${current.name}: ${error?.message ?? error}`);
    const events = ["uncaughtException", "unhandledRejection"];
    for (const event of events) process.on(event, crashed);
    resetKernel(this.kernel, this.random);
    this.director.spawn(() => this.#direct());
    try {
      await scheduler.run(() => this.#isOver || scheduler.events > MOST_EVENTS, crashed);
    } finally {
      for (const event of events) process.off(event, crashed);
    }
    if (!this.#isOver) this.violate("stuck", `There is no rest after ${MOST_EVENTS} events.`);
    const digest = this.#hash.update(String(scheduler.checksum)).digest("hex").slice(0, 16);
    return { digest, violations: this.violations, counts: this.counts, trace: this.trace };
  }
}

/** Gives a function that runs one seed at a time. */
export function simulatorFor(bundle) {
  // Stacks are stored with errors, so their paths would change the sizes of records, and with those the checkpoints.
  Error.stackTraceLimit = 0;
  const kernel = loadKernel(bundle);
  const releases = [1, 2].map((version) => defineCode(kernel, version));
  return (seed, { showsJournals = false } = {}) => new Simulation(kernel, releases, seed, showsJournals).run();
}
