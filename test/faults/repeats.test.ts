import { pino } from "pino";
import { expect, onTestFinished, test, vi } from "vitest";
import { executor, runInline, systemClock, workflow } from "#core";
import { MemoryStore } from "#embedded";
import { Session, Troupe } from "#runtime";
import { Worker } from "../../packages/runtime/worker/worker.ts";

test("a dispatch that reaches its worker twice does not run a step twice", async () => {
  const { receive } = Worker.prototype;
  let repeat;
  vi.spyOn(Worker.prototype, "receive").mockImplementation(function (origin, message, direct) {
    if (message.type === "dispatch") repeat ??= () => receive.call(this, origin, message, direct);
    receive.call(this, origin, message, direct);
  });
  let charges = 0;
  const charge = () => (++charges === 1 && repeat(), charges);
  const pay = workflow("pay")
    .start(executor({ id: "pay", execute: (message, ctx) => ctx.step("charge", charge) }))
    .build();
  const options = { name: "node", slots: 8, lingerMs: 0, interceptors: [], runOnThread: runInline };
  const backend = new MemoryStore(systemClock).connect();
  const session = new Session({ ...options, backend, logger: () => pino({ level: "error" }) });
  onTestFinished(() => session.close(0));
  expect([await (await new Troupe(session).start(pay, 1)).output(), charges]).toEqual([1, 1]);
});
