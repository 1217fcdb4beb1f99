// Stores that earlier builds wrote, and were killed on, must open whole and finish.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { open } from "troupe";
import { describe, expect, onTestFinished, test } from "vitest";
import { FORMAT_VERSION } from "#core";
import { startNatsServer } from "../../scripts/nats-server.mjs";
import { BACKENDS, temporaryFolder } from "../support/stores.ts";
import { account, HAS_FLOWS, hosted, model, VALUES } from "./workflows.mjs";

const STORES = join(import.meta.dirname, "stores");

async function unpack(archive, backend) {
  const extract = (folder) => (execFileSync("tar", ["-xzf", archive, "-C", folder]), folder);
  if (backend === "embedded") return { data: extract(temporaryFolder()) };
  const server = await startNatsServer();
  onTestFinished(() => server.stop());
  await server.kill();
  extract(server.folder);
  await server.start();
  return { nats: server.url };
}

test("today's format has its stores", () => {
  expect(readdirSync(STORES)).toContain(`format-${FORMAT_VERSION}`);
});

describe.each(readdirSync(STORES))("%s", (name) => {
  test.for(BACKENDS)("opens on %s with all its history, and its runs finish", async (backend) => {
    const store = await unpack(join(STORES, name, `${backend}.tar.gz`), backend);
    const troupe = await open({ ...store, ...model.settings, logLevel: "error" });
    onTestFinished(() => troupe.close());
    const run = (id) => troupe.run(id);
    const answer = async (id, value) => run(id).answer((await run(id).status()).questions[0].id, value);

    const found = {};
    for (const { id, status } of await troupe.runs()) {
      found[id] = { status, events: (await run(id).history()).map(({ type }) => type).join(" ") };
    }
    expect(found).toEqual(JSON.parse(readFileSync(join(STORES, name, `${backend}.json`), "utf8")));
    expect(new Set(Object.values(found).map(({ status }) => status))).toEqual(
      new Set(["done", "failed", "cancelled", "waiting", "paused", "running"]),
    );
    expect(await run("done").output()).toStrictEqual({ message: VALUES, ran: "then" });
    expect((await run("failed").result()).error).toMatchObject({ code: "BROKEN", message: "It broke." });

    expect(await troupe.count({ workflow: "echo", status: "failed" })).toBe(1);
    await run("failed").retry({ detach: true });
    expect((await run("failed").status()).status).toBe("running");

    await troupe.host(...hosted);
    expect((await run("failed").result()).error.code).toBe("BROKEN");
    expect((await run("failed").history()).filter(({ type }) => type === "executor.failed")).toHaveLength(2);
    await troupe.hostFiles();
    await Promise.all([answer("question", 1), answer("fork", 2), answer("approval", true)]);
    await Promise.all([run("signal").signal("go", 3), run("paused").resume()]);

    // "then" is the result of a step that the old build stored.
    const expected = {
      question: ["then", 1, "now"],
      fork: ["then", 2, "now"],
      signal: ["then", 3, "now"],
      timer: ["then", undefined, "now"],
      alarm: "rang",
      paused: { message: "hello", ran: "now" },
      approval: "paid now",
      chain: { then: 300, all: 302 },
      fan: [["then then", "then now", "now now"], "then"],
    };
    for (const [id, output] of Object.entries(expected)) expect(await run(id).output(), id).toEqual(output);
    const { messages } = await run("chat").output();
    expect(messages.map(({ content }) => content)).toEqual(["Talk.", "then", "then", "then", "now"]);
    if (HAS_FLOWS) {
      await run("flow").resume();
      expect(await run("flow").output()).toBe("hello!");
    }

    expect(await troupe.call(account, { name: "shop", amount: 5 }, { id: "first-payment" })).toBe(5);
    expect(await troupe.call(account, { name: "shop", amount: 2 })).toBe(7);
  });
});
