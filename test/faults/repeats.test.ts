import { pino } from "pino";
import { expect, onTestFinished, test, vi } from "vitest";
import { executor, runInline, systemClock, workflow } from "#core";
import { MemoryStore } from "#embedded";
import { Session, Troupe } from "#runtime";
import { RunStore } from "../../packages/runtime/store/run-store.ts";
import { Worker } from "../../packages/runtime/worker/worker.ts";

function connect(change = () => ({})) {
  const own = new MemoryStore(systemClock).connect();
  const options = { name: "node", slots: 8, lingerMs: 0, interceptors: [], runOnThread: runInline };
  const backend = { ...own, leaseMs: 300, ...change(own) };
  const session = new Session({ ...options, backend, logger: () => pino({ level: "error" }) });
  onTestFinished(() => session.close(0));
  return new Troupe(session);
}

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
  expect([await (await connect().start(pay, 1)).output(), charges]).toEqual([1, 1]);
});

test("a worker that is late for a large value which its run has dropped reports no damage", async () => {
  const read = executor({ id: "read", execute: (bytes) => bytes.length });
  const flow = workflow("late").start(read).build();
  let reads = 0;
  const troupe = connect(({ blobs }) => ({
    blobs: { ...blobs, get: (...key) => (reads++ === 0 ? Promise.resolve() : blobs.get(...key)) },
  }));
  const asked = vi.spyOn(RunStore.prototype, "refersToAll").mockResolvedValue(false);
  expect(await (await troupe.start(flow, Buffer.alloc(200_000))).output()).toBe(200_000);
  expect(asked).toHaveBeenCalledOnce();
});
