import type { ActorLogic, AnyActorScope, EventObject, TransitionSnapshot } from "xstate";

export type Reducer<Context, Event extends EventObject> = ActorLogic<TransitionSnapshot<Context>, Event, Context>;

/** Like XState's `fromTransition`, without its spread of the last snapshot, which costs more than most transitions. */
export function fromReducer<Context, Event extends EventObject>(
  reduce: (context: Context, event: Event, scope: Pick<AnyActorScope, "defer">) => Context,
): Reducer<Context, Event> {
  const snapshotOf = (context: Context) =>
    ({ status: "active", output: undefined, error: undefined, context }) as const;
  return {
    getInitialSnapshot: (_, input) => snapshotOf(input),
    transition: ({ context }, event, scope) => snapshotOf(reduce(context, event, scope)),
    getPersistedSnapshot: (snapshot) => snapshot,
  };
}
