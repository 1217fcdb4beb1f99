import { once } from "node:events";
import { createServer } from "node:http";
import { text as readText } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { anthropic } from "./dialects/anthropic.ts";
import { chatCompletions } from "./dialects/chat.ts";
import { gemini } from "./dialects/gemini.ts";
import { responses } from "./dialects/responses.ts";

export const KEY = "provider-key-of-the-tests";

/** The APIs that a provider serves. The first gives its address. */
const dialectsOf = (provider) =>
  ({
    anthropic: [anthropic],
    gemini: [gemini, chatCompletions("gemini")],
    openai: [chatCompletions("openai"), responses],
  })[provider] ?? [chatCompletions(provider)];

/**
 * A model's server on loopback, which keeps to one provider's wire formats and refuses what that provider refuses:
 * `openai`, `anthropic`, `gemini`, `deepseek`, `mistral`, `nvidia` or `local`.
 *
 * `replies` is a list, or a function of `(body, count, response)`. Each is text, or has some of:
 * - `text`, `toolCalls: [{ name, arguments, id }]`, `thinking`, `finish` (`length`, `refusal`);
 * - `usage: [input, output, cached, reasoning]`, of which the last two are parts of the first two;
 * - `status` with `message` or `body`, and `headers`;
 * - `breaks`, half way through: `end`, `reset`, `stall`, `error`, or a promise to wait for.
 */
export async function modelServer(provider, replies, { key = provider === "local" ? undefined : KEY } = {}) {
  const dialects = dialectsOf(provider);
  const requests = [];
  const refusals = [];
  let [connections, count] = [0, 0];

  async function serve(request, response) {
    const body = JSON.parse((await readText(request)) || "{}");
    const path = request.url;
    requests.push({ path, headers: request.headers, body, at: performance.now() });
    const dialect = dialects.find(({ paths }) => paths.test(path)) ?? dialects[0];
    const send = (status, value, headers = {}) =>
      response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(value));
    const refuse = (status, message, headers?) => send(status, dialect.error(status, message), headers);

    const given = dialect.keyOf(request.headers);
    if (key && given !== key) return refuse(401, `Incorrect API key provided: ${given}.`);
    if (!dialect.paths.test(path)) return refuse(404, `No route for ${path}.`);
    // Gemini has these two in the path.
    const asked = { model: /models\/(.+):/.exec(path)?.[1], stream: path.includes(":stream"), ...body };
    const problem = dialect.problem(asked, request.headers);
    if (problem) return (refusals.push(problem), refuse(provider === "mistral" ? 422 : 400, problem));

    const line = await (typeof replies === "function" ? replies(body, count++, response) : replies[count++]);
    if (response.headersSent) return;
    const reply = { text: "", toolCalls: [], usage: [100, 20], ...(typeof line === "string" ? { text: line } : line) };
    if (reply.body) return send(reply.status ?? 200, reply.body, reply.headers);
    if (reply.status) return refuse(reply.status, reply.message, reply.headers);
    if (path.endsWith("/embeddings")) return send(200, dialect.embeddings(body));

    const pieces = asked.stream
      ? dialect.events(reply, asked)
      : JSON.stringify(dialect.whole(reply, asked)).split(/(?<=,)/);
    response.writeHead(200, { "content-type": asked.stream ? "text/event-stream" : "application/json" });
    const half = reply.breaks ? Math.floor(pieces.length / 2) : 0;
    await new Promise((resolve) => response.write(pieces.slice(0, half).join(""), resolve));
    if (reply.breaks === "stall") return;
    if (reply.breaks === "reset") return response.socket.end();
    if (reply.breaks === "end") return response.end();
    if (reply.breaks === "error") return response.end(dialect.errorEvent("Overloaded"));
    await reply.breaks;
    response.end(pieces.slice(half).join(""));
  }

  const server = createServer((request, response) => void serve(request, response)).listen(0, "127.0.0.1");
  server.on("connection", () => connections++);
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());

  const origin = `http://127.0.0.1:${server.address().port}`;
  const url = origin + dialects[0].root;
  const name = provider.toUpperCase();
  const own = provider === "deepseek" && { credential: "DEEPSEEK_API_KEY" };
  return {
    origin,
    url,
    /** Each has `path`, `headers`, `body` and `at`. */
    requests,
    /** The provider's rules that requests broke. Troupe may get past a refusal by asking again, so a test looks here. */
    refusals,
    connections: () => connections,
    /** For `open` or `simulate`. */
    settings: { providers: { [provider]: { baseUrl: url, ...own } }, credentials: { [`${name}_API_KEY`]: KEY } },
    /** For a process. */
    env: { [`${name}_BASE_URL`]: url, [`${name}_API_KEY`]: KEY, TROUPE_KEYRING: "off" },
  };
}
