import { execFileSync } from "node:child_process";
import { setTimeout as delay } from "node:timers/promises";
import { loadDevices, serialLines, serialRequest, serialWrite } from "troupe";
import { describe, expect, test } from "vitest";
import { serialPort } from "../support/devices.ts";
import { cli, ROOT, startCli } from "../support/processes.ts";
import { BACKENDS, newStore } from "../support/stores.ts";
import { TOO_SLOW, withEnoughTime } from "../support/time.ts";
import { framed, MODBUS, query } from "./meter.mjs";
import { alone, board, collector, manifestFile } from "./support.ts";

const hex = (bytes) => Buffer.from(bytes).toString("hex");
const bytesOf = (text) => new Uint8Array(Buffer.from(text, "hex"));
/** The meter's register N holds 0x0A00 + N, so each reply has a line feed in it. */
const replyTo = (request) => framed(1, 3, 2, 0x0a, request[3]);

/** The far end of a port, which gives each request of `size` bytes to `answer`. */
async function meter(answer = (request, port) => port.send(replyTo(request)), size = 8) {
  const requests = [];
  let unread = Buffer.alloc(0);
  const port = await serialPort((bytes) => {
    for (unread = Buffer.concat([unread, bytes]); unread.length >= size; unread = unread.subarray(size)) {
      requests.push(unread.subarray(0, size));
      answer(requests.at(-1), port);
    }
  });
  return { ...port, requests, devices: { serials: { meter: { device: port.path } } } };
}

const asker = (options, id = "ask") => serialRequest({ id, device: "meter", frame: MODBUS, ...options });

/** With this much time, a reply that went wrong cannot be blamed on a busy machine. */
const AMPLE_MS = 4000;

/** A port that has just opened waits for `replyMs`, so that starts short, and grows if the machine is too busy for it. */
const withEnoughReplyTime = (attempt) =>
  withEnoughTime(150, (replyMs) =>
    attempt(replyMs).catch((error) => (error.code === "TIMEOUT" ? TOO_SLOW : Promise.reject(error))),
  );

describe("a port's format", () => {
  // A pseudo-terminal keeps only these of the format's bits. `npm run board` checks them all on a UART.
  test("reaches the kernel", async () => {
    const { path } = await serialPort();
    const format = { baud: 19_200, dataBits: 7, parity: "odd", stopBits: 2 };
    const { troupe } = await board({ devices: { serials: { meter: { device: path, ...format } } } });
    await troupe.host(alone(asker()));
    const settings = execFileSync("stty", ["-a", "-F", path], { encoding: "utf8" }).split(/[\s;]+/);
    expect(settings).toEqual(expect.arrayContaining(["19200", "parodd", "cstopb"]));
  });

  test.each([
    ["parity: E", "serials.meter.parity must be one of none, even, odd"],
    ["dataBits: 9", "serials.meter.dataBits must be one of 5, 6, 7, 8"],
    ["stopBits: 1.5", "serials.meter.stopBits must be one of 1, 2"],
    ['stopBits: "2"', "Write it without quotes"],
  ])("refuses %s", async (field, message) => {
    const file = manifestFile(`serials: { meter: { device: /dev/null, ${field} } }`, "devices.yaml");
    await expect(loadDevices(file)).rejects.toThrow(message);
  });
});

describe("serialRequest", () => {
  test.each(BACKENDS)("gives a Modbus reply whole, on %s, and no trigger sees it", async (backend) => {
    await withEnoughReplyTime(async (replyMs) => {
      const far = await meter();
      const { troupe, send } = await board({ devices: far.devices }, newStore(backend));
      const { events, workflow } = collector(serialLines({ device: "meter" }));
      await troupe.host(workflow);
      await troupe.host(alone(asker({ replyMs })));
      expect(hex(await send(asker({ replyMs }), query(10)))).toBe(hex(framed(1, 3, 2, 0x0a, 0x0a)));
      expect(far.requests.map(hex)).toEqual(["0103000a0001a408"]);
      await far.send("RING\n");
      await expect.poll(() => events).toEqual(["RING"]);
    });
  });

  test.each([
    ["a length", { length: 7 }, "0103020a0dff00", "0103020a0dff00"],
    ["a length, before more bytes", { length: 2 }, "0a0b0c", "0a0b"],
    ["a length that the reply gives", MODBUS, "0103040a0a0d0a5ab3", "0103040a0a0d0a5ab3"],
    ["the length of a Modbus exception", MODBUS, "018302c0f1", "018302c0f1"],
    ["a delimiter of two bytes", { delimiter: "\r\n" }, "3a0a0d310d0a", "3a0a0d310d0a"],
    ["a delimiter that also opens it", { delimiter: bytesOf("c0") }, "c00aff00c0", "c00aff00c0"],
  ])("ends a reply that comes byte by byte at %s", async (_, frame, sent, expected) => {
    await withEnoughReplyTime(async (replyMs) => {
      const far = await meter(async (_, port) => {
        for (const byte of bytesOf(sent)) await port.send(Uint8Array.of(byte)).then(() => delay(2));
      });
      const { send } = await board({ devices: far.devices });
      expect(hex(await send(asker({ frame, replyMs }), query(1)))).toBe(expected);
    });
  });

  test("ends a reply at a silence, but not because the node was too busy to read on", async () => {
    await withEnoughReplyTime(async (replyMs) => {
      const [reply, silenceMs] = [replyTo(query(1)), replyMs / 3];
      const far = await meter(async (_, port) => {
        await port.send(reply.subarray(0, 4));
        await delay(silenceMs / 3);
        void port.send(reply.subarray(4));
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3 * silenceMs);
      });
      const { send } = await board({ devices: far.devices });
      const got = await send(asker({ frame: { silenceMs }, replyMs }), query(1));
      if (hex(got) !== hex(reply) && replyMs < AMPLE_MS) return TOO_SLOW;
      expect(hex(got)).toBe(hex(reply));
    });
  });

  test("says whether no reply came, or only a part of one", async () => {
    await withEnoughTime(100, async (replyMs) => {
      const far = await meter((request, port) => request[3] === 2 && port.send(replyTo(request).subarray(0, 4)));
      const { send, line } = await board({ devices: far.devices });
      const failure = (register) => send(asker({ replyMs }), query(register)).catch((error) => error);
      expect(await failure(1)).toMatchObject({ code: "TIMEOUT", message: expect.stringContaining("gave no reply") });
      const { message } = await failure(2);
      if (message.includes("gave no reply")) return TOO_SLOW;
      expect(message).toContain("broke off after 4 bytes: 0x0103020a");
      await expect.poll(() => line("meter")).toMatchObject({ counts: { unanswered: 2 } });
    });
  });

  test("does not take a late reply for the next request's", { tags: "slow" }, async () => {
    await withEnoughReplyTime(async (replyMs) => {
      let answerLate;
      const answeredLate = new Promise((resolve) => (answerLate = resolve));
      const far = await meter((request, port) => answeredLate.then(() => port.send(replyTo(request))));
      const { troupe, send, line } = await board({ devices: far.devices });
      const ask = asker({ replyMs });
      await expect(send(ask, query(1))).rejects.toMatchObject({ code: "TIMEOUT" });
      const next = await troupe.start(alone(ask), query(2));
      await delay(replyMs / 4);
      answerLate();
      const reply = hex(await next.output());
      await expect.poll(() => line("meter")).toMatchObject({ value: `0x${reply}` });
      const { counts } = await line("meter");
      if (!counts.late && replyMs < AMPLE_MS) return TOO_SLOW;
      expect([reply, counts]).toEqual([hex(replyTo(query(2))), { unanswered: 1, late: 1 }]);
    });
  });

  test("takes turns with other requests and with writes", async () => {
    await withEnoughReplyTime(async (replyMs) => {
      let [isAnswering, collisions] = [false, 0];
      const far = await meter(async (request, port) => {
        if (isAnswering) collisions++;
        if (request[0] === 0) return;
        isAnswering = true;
        await delay(5);
        isAnswering = false;
        await port.send(replyTo(request));
      });
      const { send } = await board({ devices: far.devices });
      const registers = [1, 2, 3, 4, 5, 6];
      const replies = registers.map((each) => send(asker({ replyMs }, `ask${each % 3}`), query(each)));
      const all = Promise.all(replies);
      await Promise.race([all, expect.poll(() => far.requests.length).toBeGreaterThan(0)]);
      const broadcast = send(serialWrite({ id: "tell", device: "meter" }), framed(0, 6, 0, 1, 0, 1));
      expect((await Promise.all([all, broadcast]))[0].map((reply) => reply[4])).toEqual(registers);
      expect(collisions).toBe(0);
    });
  });

  test("fails when the port is unplugged, and works again when it is back", async () => {
    await withEnoughReplyTime(async (replyMs) => {
      let unplugged;
      const far = await meter((request, port) =>
        unplugged ? port.send(replyTo(request)) : (unplugged = port.unplug()),
      );
      const { send } = await board({ devices: far.devices });
      const failure = await send(asker({ replyMs }), query(1)).catch((error) => error);
      if (failure.code === "TIMEOUT") return TOO_SLOW;
      expect(failure).toMatchObject({ code: "DEVICE_UNAVAILABLE" });
      await unplugged;
      await far.plug();
      expect((await send(asker({ replyMs }), query(2)))[4]).toBe(2);
    });
  });

  test("refuses a reply that never ends", async () => {
    await withEnoughReplyTime(async (replyMs) => {
      const far = await meter((_, port) => port.send(Buffer.alloc(70_000, 1)));
      const { send } = await board({ devices: far.devices });
      const failure = await send(asker({ frame: { delimiter: "\n" }, replyMs }), query(1)).catch((error) => error);
      if (failure.code === "TIMEOUT") return TOO_SLOW;
      expect(failure).toMatchObject({ code: "INVALID_INPUT", message: expect.stringContaining("passed 64 KiB") });
    });
  });

  test("after a crash, repeats only the request whose reply was not stored", { tags: "slow" }, async () => {
    await withEnoughTime(500, async (replyMs) => {
      const far = await meter((request, port) => far.requests.length !== 2 && port.send(replyTo(request)));
      const flags = [...newStore("embedded").flags, "--json"];
      const file = `${ROOT}test/hardware/meter.mjs`;
      const args = ["run", file, "--id", "r", "--input", "[1, 2, 3]", "--devices", manifestFile(far.devices), ...flags];
      const env = { REPLY_MS: `${replyMs}` };
      const first = startCli(args, { env });
      await expect.poll(() => far.requests.length === 2 || first.child.exitCode !== null).toBe(true);
      await first.kill();
      const { stdout, stderr } = await startCli(args, { env }).exited;
      if ((stdout + stderr).includes("gave no reply")) return TOO_SLOW;
      expect(JSON.parse(stdout)).toMatchObject({ outputs: [[1, 2, 3]] });
      expect(far.requests.map((request) => request[3])).toEqual([1, 2, 2, 3]);
    });
  });

  test("in a simulation, is answered with the bytes that were set", async () => {
    const { troupe, store, send } = await board({ simulate: true });
    const ask = asker({ replyMs: 60_000 });
    await troupe.host(alone(ask));
    const set = (value) => cli(["devices", "set", "meter", value, "--hex", ...store.flags]);
    expect(await set("01 03 02 0A 07 FF 26")).toMatchObject({ code: 0, stdout: 'meter = "0x0103020a07ff26"\n' });
    expect(hex(await send(ask, query(7)))).toBe("0103020a07ff26");
    expect((await set("0x1")).stderr).toContain("two hexadecimal digits for each byte");
  });

  test.each([
    [{ frame: undefined }, "frame must be one of { length }, { silenceMs } and { delimiter }"],
    [{ frame: { length: 2, silenceMs: 5 } }, "frame must be one of"],
    [{ frame: { length: 0 } }, "frame.length must be a whole number from 1 to 65536"],
    [{ frame: { delimiter: "" } }, "frame.delimiter must be text or bytes"],
    [{ replyMs: 0 }, "replyMs must be a number of milliseconds"],
  ])("refuses %j", (options, message) => {
    expect(() => asker(options)).toThrow(message);
  });
});
