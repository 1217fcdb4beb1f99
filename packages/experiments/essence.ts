import { ensure, isPlain } from "#core";
import type { Host, Volatile } from "#host";
import type { RunEvent } from "#runtime";

/** What counts when two runs are compared, and what does not. */

/** These tell where and when a run was worked on, not what it did. */
export const INCIDENTAL = /^run\.(forked|claimed|migrated|unmovable|paused|resumed)$|^question\.reminder$/;

/** A model's speed says nothing about what a run did. */
const VOLATILE: Volatile = { fields: ["latencyMs"] };

export const volatileIn = ({ extensions }: Host): Volatile[] => [
  VOLATILE,
  ...extensions.flatMap((extension) => extension.volatile ?? []),
];

/** A model's reply, or a message, without the ids that a provider makes up for each tool call. */
export function withoutCallIds({ toolCallId, ...message }: Record<string, unknown>): Record<string, unknown> {
  if (!Array.isArray(message.toolCalls)) return message;
  const toolCalls = message.toolCalls.map((call: unknown) => (isPlain(call) ? { ...call, id: 0, extra: 0 } : call));
  return { ...message, toolCalls };
}

export function essenceWithout(volatile: Volatile[]): (event: RunEvent) => unknown {
  const ignored = Object.fromEntries(volatile.flatMap(({ fields }) => fields).map((field) => [field, 0]));
  return ({ type, step, name, data, error }) => {
    const content = isPlain(data) ? { ...withoutCallIds(data), ...ignored } : data;
    return [type, step, name, content, error?.code, error?.message];
  };
}

/** Branches and steps that run at once finish in any order, so each is compared with its own counterpart. */
export function branchesOf(history: RunEvent[]): Map<string, RunEvent[]> {
  const branches = new Map<string, RunEvent[]>();
  for (const event of history) {
    if (!INCIDENTAL.test(event.type))
      ensure(branches, JSON.stringify([event.path ?? event.executor, event.step]), () => []).push(event);
  }
  return branches;
}
