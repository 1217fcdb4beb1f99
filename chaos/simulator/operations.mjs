// All that a seed can draw. To add an operation, add an entry to one of the tables.
import { BACKUP_OPERATIONS } from "./backup-operations.mjs";
import { ERASING_OPERATIONS } from "./erasing.mjs";
import { RUN_OPERATIONS } from "./run-operations.mjs";
import { callerContext } from "./scheduler.mjs";
import { TROUPE_OPERATIONS } from "./troupe-operations.mjs";

export const OPERATIONS = Object.entries({
  ...TROUPE_OPERATIONS,
  ...RUN_OPERATIONS,
  ...ERASING_OPERATIONS,
  ...BACKUP_OPERATIONS,
}).map(([name, operation]) => ({
  name,
  ...operation,
}));

/** The public methods that no operation is named for, and why. */
export const EXEMPT = {
  "troupe.run": "It only makes a handle, which every operation on a run does.",
  "troupe.counts": "It is what count() adds up, which is drawn.",
  "troupe.service": "It gives an object of this process, and never reaches the store.",
  "troupe.hostFiles": "It compiles data files, which reads the real disk.",
  "troupe.outbox": "It reports on other domains, and the simulated server has one.",
  "troupe.http": "It needs a real socket.",
  "troupe.serve": "It needs a real socket.",
  "troupe.triggers": "It reads keyed actors through runs() and state(), which are drawn.",
  "troupe.conversation": "It only makes a handle, which sends to, reads and interrupts a keyed actor. Those are drawn.",
  "troupe.conversations": "It lists keyed actors through runs(), which is drawn.",
  "troupe.devices": "It calls a keyed actor on each node that has hardware.",
  "troupe.setDevice": "It calls a keyed actor on a node that has hardware.",
  "troupe.watchDevices": "It follows keyed actors on the nodes that have hardware.",
  "run.workflow": "It compiles data files, which reads the real disk.",
  "run.replay": "It runs handlers outside any node, and stores nothing.",
};

/** What an operation is given. `violate` and `say` begin with the operation's title. */
export function contextFor(member, title, run) {
  const { cluster, troupe, code } = member;
  const { simulation, model } = cluster;
  return {
    simulation,
    random: simulation.random,
    cluster,
    model,
    member,
    troupe,
    code,
    run,
    handle: run && troupe.run(run.id),
    say: (text) => simulation.note(`${title} ${text}`),
    violate: (rule, what) => simulation.violate(rule, `${title}: ${what}`),
  };
}

/** Whether the model has a reason for an operation's error. `existed` is whether its run did when it began. */
function isExplained({ code }, { needsHistory }, { simulation, model, member, run }, existed) {
  if (code === "STORE_UNAVAILABLE") return member.hadOutage === true;
  if (code === "CLOSED") return member.closing;
  if (!run) return false;
  if (code === "UNKNOWN_RUN") return !existed;
  if (code === "RUN_PRUNED") return needsHistory ? model.mayLackHistory(run) : !existed && model.mayLackHistory(run);
  return code === "GRAPH_CHANGED" && run.workload.hasVersions && simulation.code.version > 1;
}

export const ruleFor = ({ code }) => (code === "STORE_CORRUPT" ? "store-corrupt" : "unexpected-error");

/** Has a process begin an operation, in a context of its own, as a request to a server would. */
export function launch(operation, member, run) {
  const { simulation, model } = member.cluster;
  const title = `${member.name} ${simulation.newName("#")} ${operation.name}${run ? ` ${model.describe(run)}` : ""}`;
  member.pending.add(title);
  const perform = async () => {
    const [context, existed] = [contextFor(member, title, run), run?.exists];
    context.say("begins");
    try {
      context.say(`ends ${(await operation.perform(context)) ?? ""}`);
      simulation.count(operation.name);
    } catch (error) {
      if (isExplained(error, operation, context, existed)) context.say(`fails with ${error.code}`);
      else context.violate(ruleFor(error), `${error.code ?? error.name}: ${error.message}`);
    }
    member.pending.delete(title);
  };
  member.spawn(() => (member.closing ? member.pending.delete(title) : callerContext.run(title, perform)));
}
