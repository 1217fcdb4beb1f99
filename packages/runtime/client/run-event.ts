import type { EventFields, EventType } from "#core";

type Fields = EventFields<unknown>;
/** Where in the graph a task's event happened. */
type Place = "executor" | "path";

/** The fields that every event of a type has. */
interface Guaranteed {
  "run.started": "name" | "data";
  "run.forked": "name";
  "run.claimed": "node";
  "run.migrated": "name" | "reason";
  "run.unmovable": "reason";
  "run.failed": "error";
  "executor.completed": Place | "node";
  "executor.retrying": Place | "node" | "error" | "until";
  "executor.failed": Place | "error";
  "step.completed": Place | "step" | "data";
  "step.retrying": Place | "step" | "error" | "until";
  "step.failed": Place | "step" | "error";
  "call.started": Place | "name";
  "item.failed": Place | "error";
  "machine.transition": Place | "name" | "reason" | "data";
  "sleep.started": Place;
  "sleep.ended": Place;
  "question.asked": Place | "questionId" | "data";
  "question.reminder": Place | "questionId" | "data";
  "question.answered": Place | "questionId" | "data";
  "question.withdrawn": Place | "questionId";
  "signal.awaited": Place | "name";
  "signal.received": "name" | "data";
  "wait.timeout": Place | "error";
  "message.received": "name" | "data";
  "message.dropped": "reason";
  output: "executor" | "data";
  custom: Place | "name" | "data";
  live: "executor" | "name" | "data";
}

interface AnyEvent<Type> extends Fields {
  /** Grows by one with each stored event. A live event repeats the `seq` of the one before it. */
  seq: number;
  type: Type;
  /** Milliseconds since 1970. */
  at: number;
}

/** An event of a run. Testing its `type` tells the compiler which fields it is sure to have. */
export type RunEvent<Type extends EventType | "live" = EventType | "live"> = Type extends keyof Guaranteed
  ? AnyEvent<Type> & Required<Pick<Fields, Guaranteed[Type]>>
  : AnyEvent<Type>;
