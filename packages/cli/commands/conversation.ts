import { type AgentConversation, type Agent, TroupeError } from "#troupe";
import { forkConversationOf, isAgent, quote, readTranscriptOf } from "#troupe/internal";
import type { Cli } from "../cli.ts";
import { EXIT } from "../exit-codes.ts";
import { withFeatureFlags } from "../features/index.ts";
import { readParams } from "../flags/json.ts";
import { type NodeFlags, withNodeFlags } from "../flags/node.ts";
import { count } from "../flags/values.ts";
import { readable } from "../print/json.ts";
import { messageLines } from "../print/messages.ts";
import { describeWaits } from "../print/runs.ts";
import { loadActor } from "../source.ts";

interface ForkFlags extends NodeFlags {
  at?: string;
  key?: string;
  instructions?: string;
  params?: string;
  regenerate: boolean;
  allowActors?: boolean;
  allowDevices?: boolean;
}

async function show(cli: Cli, id: string, page: { limit?: number; before?: string }): Promise<void> {
  await cli.store.run(id);
  const transcript = await readTranscriptOf(await cli.store.open(), id, page);
  const lines = transcript.messages.flatMap((message) => {
    const marks = [message.id, message.seq && `event ${message.seq}`, "failed" in message && "failed"];
    return messageLines(message, ` (${marks.filter(Boolean).join(", ")})`);
  });
  cli.output.result(transcript, () => lines.join("\n"));
}

/** Follows the fork's first turn until it ends or needs someone. */
async function printReply(cli: Cli, fork: AgentConversation<unknown, unknown>, turn: string): Promise<void> {
  const { key, run } = fork;
  for await (const event of fork.events({ turn })) {
    if (event.type === "approval" || event.type === "question") {
      const status = await run.status();
      cli.exitCode = EXIT.unfinished;
      return cli.output.result({ id: run.id, key, questions: status.questions }, () =>
        describeWaits(status, cli.store).join("\n"),
      );
    }
    if (event.type !== "end") continue;
    const { error, output } = event;
    if (error) cli.exitCode = EXIT.failed;
    return cli.output.result({ id: run.id, key, output, error }, () =>
      error ? `${error.code}: ${error.message}` : readable(output),
    );
  }
}

async function fork(cli: Cli, id: string, files: string[], flags: ForkFlags): Promise<void> {
  const { at, key, instructions, regenerate, allowActors: actors, allowDevices: devices } = flags;
  const options = { at, key, instructions, regenerate, actors, devices, params: await readParams(flags.params) };
  const { workflow: name } = await (await cli.store.run(id)).status();
  const agent = files.length > 0 && regenerate ? await loadActor(name, files, flags) : undefined;
  if (agent && !isAgent(agent)) throw new TroupeError("INVALID_ARGUMENT", `${quote(name)} is no agent.`);
  await cli.store.close();
  const troupe = await cli.store.open(flags);
  const made = await forkConversationOf(troupe, id, options);
  if (!agent || made.turn === undefined) {
    if (regenerate) cli.output.note(`A node that hosts ${quote(name)} will answer.`);
    return cli.output.result(made, () => made.id);
  }
  cli.output.note(`Run ${made.id}`);
  await troupe.host(agent);
  await printReply(cli, troupe.conversation(agent as Agent<unknown, unknown>, made.key), made.turn);
}

export function conversation(cli: Cli): void {
  const group = cli.command("conversation").description("read or fork a keyed agent's conversation");
  group
    .command("show")
    .description("print its last messages, with their ids")
    .argument("<id>", "its run's id, such as actor:support/ann")
    .option("--limit <n>", "how many messages (default: 100)", count)
    .option("--before <message>", "the messages before the one with this id")
    .action((id: string, page: { limit?: number; before?: string }) => show(cli, id, page));
  withFeatureFlags(withNodeFlags(group.command("fork")), ["load", "node"])
    .description("start a new conversation from one of its turns, which is answered anew")
    .argument("<id>", "its run's id, such as actor:support/ann")
    .argument("[file...]", "the agent's code, to answer here (default: leave that to a node)")
    .option("--at <message>", "the id of the turn, or of any of its messages (default: the last)")
    .option("--key <key>", "the new conversation's key (default: a random one)")
    .option("--instructions <text>", "in place of the agent's own")
    .option("--params <json>", "settings to change, as a JSON object or @file")
    .option("--no-regenerate", "keep the turn's reply")
    .option("--allow-actors", "let it call keyed actors, whose state other runs see")
    .option("--allow-devices", "let it drive devices")
    .action((id: string, files: string[], flags: ForkFlags) => fork(cli, id, files, flags));
}
