// Writes `conversations.tar.gz` with an earlier build, whose folder is the argument. For each provider the store has a
// finished loop, a conversation, and a loop whose process was killed in its third call to the model.
import { execFileSync, fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { json } from "node:stream/consumers";
import { createJiti } from "jiti";
import { agentsOf, MODELS } from "./conversations.mjs";

const [build, data, origin] = process.argv.slice(2);

async function write() {
  // A stack would put the paths of this checkout into the store.
  Error.stackTraceLimit = 0;
  const library = await import(resolve(build, "dist/packages/troupe/index.js"));
  const at = (name) => [name, { baseUrl: `${origin}/${name}/v1`, apiKey: "none" }];
  const providers = Object.fromEntries(Object.keys(MODELS).map(at));
  const troupe = await library.open({ data, name: "writer", stream: false, providers });
  for (const { provider, loop, chat } of agentsOf(library, "then")) {
    await troupe.host(loop, chat);
    await (await troupe.start(loop, "Look.", { id: `done-${provider}` })).output();
    await troupe.call(chat, "Look.");
    await troupe.start(loop, "Look for ever.", { id: `killed-${provider}` });
  }
}

async function serveAndKill() {
  const jiti = createJiti(import.meta.url);
  const { anthropic } = await jiti.import("../support/dialects/anthropic.ts");
  const { chatCompletions } = await jiti.import("../support/dialects/chat.ts");
  let stuck = 0;
  const server = createServer(async (request, response) => {
    const [body, provider] = [await json(request), request.url.split("/")[1]];
    const looks = JSON.stringify(body).split("seen then").length - 1;
    if (looks === 2) return void (++stuck === Object.keys(MODELS).length && writer.kill("SIGKILL"));
    const goesOn = looks === 0 || JSON.stringify(body).includes("for ever");
    const reply = {
      thinking: "Hm.",
      text: goesOn ? "" : "Seen.",
      toolCalls: goesOn ? [{ name: "look" }] : [],
      usage: [100, 20],
    };
    const dialect = provider === "anthropic" ? anthropic : chatCompletions(provider);
    response.setHeader("content-type", "application/json").end(JSON.stringify(dialect.whole(reply, body)));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const folder = mkdtempSync(join(tmpdir(), "troupe-conversations-"));
  const writer = fork(import.meta.filename, [build, folder, `http://127.0.0.1:${server.address().port}`]);
  await once(writer, "exit");
  server.close().closeAllConnections();
  execFileSync("tar", [
    "-czf",
    join(import.meta.dirname, "conversations.tar.gz"),
    "--owner=0",
    "--group=0",
    "-C",
    folder,
    ".",
  ]);
  rmSync(folder, { recursive: true });
}

await (data ? write() : serveAndKill());
