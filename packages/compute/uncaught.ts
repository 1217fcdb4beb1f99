// In a thread: tells whose code is running, so that an error from one task's leftover code never fails the next.
import { AsyncResource, createHook, executionAsyncResource } from "node:async_hooks";
import { TroupeError } from "#core";
import type { Author } from "./job.ts";
import { postStatus } from "./status.ts";

const SCOPE = Symbol("task");
/** The node is told that leftover code has stopped only this much later, so that a busy timer sends few lines. */
const LEFTOVER_PAUSE_MS = 10;

type Tagged = { [SCOPE]?: TaskScope } | undefined;

/** The task whose callback began last. */
let latest: TaskScope | undefined;
/** The finished task that the node believes to be running. */
let leftover: TaskScope | undefined;
let pause: NodeJS.Timeout | undefined;

const scopeOf = (resource: object) => (resource as Tagged)?.[SCOPE];

function reportLeftover(scope: TaskScope | undefined): void {
  if (scope === leftover) return;
  leftover = scope;
  postStatus({ type: "leftover", author: scope?.author });
  if (!scope) return;
  pause ??= setTimeout(() => {
    pause = undefined;
    reportLeftover(undefined);
  }, LEFTOVER_PAUSE_MS).unref();
}

function entered(scope: TaskScope | undefined): void {
  if (!scope) return;
  latest = scope;
  reportLeftover(scope.finished ? scope : undefined);
}

// AsyncLocalStorage would name the task too, but cannot tell when one of its callbacks begins.
const hook = createHook({
  init: (_id, _type, _trigger, resource) => Reflect.set(resource, SCOPE, scopeOf(executionAsyncResource())),
  before: () => entered(scopeOf(executionAsyncResource())),
});

/** Called before any user's code is loaded. It slows promises, which Troupe's own jobs are spared until then. */
export const followCallbacks = (): void => void hook.enable();

/** A task, with every timer, promise and socket that descends from it. */
export class TaskScope {
  finished = false;
  readonly #resource = Object.assign(new AsyncResource("TroupeTask"), { [SCOPE]: this });

  constructor(
    readonly author: Author,
    /** Ends the task. */
    readonly fail: (error: unknown) => void,
  ) {}

  run<T>(work: () => T): T {
    entered(this);
    return this.#resource.runInAsyncScope(work);
  }
}

/** Hears of each error that nothing catches, and of `process.exit()`, neither of which ends the thread any more. */
export function onUncaught(listener: (error: unknown, scope: TaskScope | undefined) => void): void {
  const running = () => scopeOf(executionAsyncResource()) ?? latest;
  let last: { error: unknown; scope: TaskScope | undefined } | undefined;
  const hear = (error: unknown, scope: TaskScope | undefined) => {
    // An error can come twice: Node 22 repeats one in a thread, and that of `process.exit()` is also thrown.
    if (last && last.error === error && last.scope === scope) return;
    last = { error, scope };
    listener(error, scope);
  };

  process.on("uncaughtException", (error) => hear(error, running()));
  process.on("unhandledRejection", (error, promise) => hear(error, scopeOf(promise) ?? running()));
  process.exit = (code) => {
    const exit = new TroupeError("COMPUTE_FAILED", `process.exit(${code ?? ""}) was called in a thread.`);
    hear(exit, running());
    throw exit;
  };
}
