import type { Command } from "commander";
import { TroupeError } from "#troupe";
import { quote } from "#troupe/internal";
import type { Cli } from "../cli.ts";
import { interruption } from "../interruption.ts";
import { describeChange, describeDevices } from "../print/devices.ts";
import { counted, printable } from "../print/text.ts";

async function list({ output, store }: Cli, node: string | undefined): Promise<void> {
  const all = (await (await store.openExisting())?.devices()) ?? [];
  const shown = all.filter((each) => node === undefined || each.node === node);
  output.result(shown, () => describeDevices(shown));
}

function bytesOf(text: string): Uint8Array {
  const digits = text.replace(/^0x|\s/gi, "");
  if (/^([\da-f]{2})*$/i.test(digits)) return new Uint8Array(Buffer.from(digits, "hex"));
  throw new TroupeError(
    "INVALID_ARGUMENT",
    `With --hex, give two hexadecimal digits for each byte, not ${quote(text)}.`,
  );
}

async function set(
  { output, store }: Cli,
  name: string,
  given: string | Uint8Array,
  node: string | undefined,
): Promise<void> {
  const troupe = await store.openExisting();
  if (!troupe) throw new TroupeError("UNKNOWN_DEVICE", "There is no store here, and so no node with devices.");
  const value = await troupe.setDevice(name, given, { node });
  output.result({ name, value }, () => printable(`${name} = ${JSON.stringify(value)}`));
}

async function watch({ output, store }: Cli, names: string[], node: string | undefined): Promise<void> {
  const stop = new AbortController();
  void interruption().then(() => stop.abort());
  const troupe = await store.open();
  const onGap = (where: string, missed: number) =>
    output.note(`${counted(missed, "change")} on ${quote(where)} went by too fast.`);
  const isWanted = (name: string) =>
    names.length === 0 || [name, name.replace(/:\d+$/, "")].some((each) => names.includes(each));
  output.note("Watching. Ctrl-C stops.");
  for await (const change of troupe.watchDevices({ signal: stop.signal, onGap })) {
    if (!isWanted(change.name) || (node !== undefined && change.node !== node)) continue;
    output.item(
      change,
      () => `${new Date(change.at).toISOString()}  ${printable(change.node)}  ${describeChange(change)}`,
    );
  }
}

export function devices(cli: Cli): void {
  const command: Command = cli
    .command("devices")
    .description("list the live nodes' devices; watch them, or set a simulated one")
    .option("--node <name>", "only this node's")
    .action(() => list(cli, node()));
  const node = () => command.opts<{ node?: string }>().node;

  command
    .command("set")
    .description("set a simulated input")
    .argument("<name>", "DEVICE:LINE, DEVICE:CHANNEL, or the name of a serial port or a custom device")
    .argument("<value>", "on or off, millivolts, or a line of text")
    .option("--hex", "the value is bytes, with which a serial port answers each request")
    .action((name: string, value: string, { hex }: { hex?: true }) =>
      set(cli, name, hex ? bytesOf(value) : value, node()),
    );
  command
    .command("watch")
    .description("print each change, until stopped; with --json, one object a line")
    .argument("[name...]", "only these devices or lines")
    .action((names: string[]) => watch(cli, names, node()));
}
