import { messageOf } from "#core";
import type { DigitalReader, Request, Writer } from "../driver.ts";
import { shellWord } from "../guard.ts";
import type { Bias } from "../specs.ts";
import { hold, type Holder, run } from "./programs.ts";

/** The command lines of one major version of the libgpiod tools. */
interface Dialect {
  chip(name: string): string[];
  biases: Record<Bias, string>;
  get: string[];
  monitor: string[];
  setAndHold: string[];
  setAndExit: string[];
}

const VERSION_1: Dialect = {
  chip: (name) => [name],
  biases: { none: "disable", pullup: "pull-up", pulldown: "pull-down" },
  get: [],
  monitor: ["--line-buffered", "--format=%e"],
  setAndHold: ["--mode=signal"],
  setAndExit: ["--mode=exit"],
};

const VERSION_2: Dialect = {
  chip: (name) => ["-c", name],
  biases: { none: "disabled", pullup: "pull-up", pulldown: "pull-down" },
  get: ["--numeric"],
  monitor: ["--format=%e"],
  setAndHold: [],
  setAndExit: ["--toggle=0"],
};

/** A rising edge is 1 in both versions; a falling one is 0 in the first, and 2 in the second. */
const LEVEL_AFTER = new Map([
  ["1", true],
  ["0", false],
  ["2", false],
]);

async function dialect(): Promise<Dialect> {
  const version = await run("gpioset", ["--version"]).catch((error: unknown) => {
    throw new Error(`It needs libgpiod's tools (the package gpiod), since sysfs cannot serve it: ${messageOf(error)}`);
  });
  return /\bv?1\.\d/.test(version.toString().split("\n", 1)[0] ?? "") ? VERSION_1 : VERSION_2;
}

export async function probe(chip: string): Promise<void> {
  await run("gpioinfo", (await dialect()).chip(chip), { maxBytes: 2 ** 20 });
}

export async function openInput({ entry, spec, events }: Request<"gpioIn", boolean>): Promise<DigitalReader> {
  const tools = await dialect();
  const bias = spec.bias ? [`--bias=${tools.biases[spec.bias]}`] : [];
  const target = [...bias, ...tools.chip(entry.chip), String(spec.line)];
  const get = async () => {
    const text = (await run("gpioget", [...tools.get, ...target])).toString().trim();
    if (text !== "0" && text !== "1") throw new Error(`gpioget printed no level, but ${JSON.stringify(text)}.`);
    return text === "1";
  };
  let level = await get();
  let monitor: Holder | undefined;
  const line = (text: string) => {
    const after = LEVEL_AFTER.get(text.trim());
    if (after !== undefined) events.data((level = after));
  };

  return {
    // While gpiomon holds the line, no other program can read it.
    read: async () => (monitor ? level : (level = await get())),
    async listen() {
      monitor = await hold("gpiomon", [...tools.monitor, ...target], { line, ended: (cause) => events.lost(cause) });
    },
    close: async () => monitor?.stop(),
  };
}

export async function openOutput(
  { entry, spec, events }: Request<"gpioOut">,
  first: boolean,
): Promise<Writer<boolean>> {
  const tools = await dialect();
  const setting = (value: boolean) => [...tools.chip(entry.chip), `${spec.line}=${Number(value)}`];
  const setSafe = ["gpioset", ...tools.setAndExit, ...setting(spec.safe ?? false)].map(shellWord).join(" ");
  // The line is busy until its holder has ended.
  const retrySafe = `for _ in 1 2 3 4 5 6 7 8 9 10; do ${setSafe} && break; sleep 0.1; done`;
  const holderChanged = (pid?: number) => events.safeCommand(pid ? `kill -s KILL ${pid}; ${retrySafe}` : retrySafe);
  const setOnce = (value: boolean) => run("gpioset", [...tools.setAndExit, ...setting(value)]);
  let held: { value: boolean; holder: Holder } | undefined;

  async function write(value: boolean) {
    if (held?.value === value) return;
    await held?.holder.stop();
    held = undefined;
    const args = [...tools.setAndHold, ...setting(value)];
    held = {
      value,
      holder: await hold("gpioset", args, { pidChanged: holderChanged, ended: (cause) => events.lost(cause) }),
    };
  }

  async function close() {
    if (!held) return;
    await held.holder.stop();
    // A slow board may not have come to set the last value yet.
    await setOnce(held.value);
  }

  holderChanged();
  // This call ends by itself, so its exit code says for sure whether the line is free.
  await setOnce(first);
  await write(first);
  return { write, close };
}
