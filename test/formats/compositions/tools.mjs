// The three tools of the conformance cases. Each call is noted in the file that CALLS names.
import { appendFileSync } from "node:fs";

const attempts = new Map();
const note = ({ id }) => process.env.CALLS && appendFileSync(process.env.CALLS, `${id}\n`);

export function echo(args, ctx) {
  note(ctx);
  return Object.keys(args).length === 0 ? null : args;
}

export function fail(args, ctx) {
  note(ctx);
  throw new Error(`${ctx.id} broke`);
}

export function flaky(args, ctx) {
  note(ctx);
  const call = `${ctx.runId} ${ctx.id}`;
  attempts.set(call, (attempts.get(call) ?? 0) + 1);
  if (attempts.get(call) <= args.fails) throw new Error("not yet");
  return args;
}
