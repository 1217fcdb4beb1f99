import { once } from "node:events";
import { createServer } from "node:http";
import { text as readText } from "node:stream/consumers";
import { onTestFinished } from "vitest";

/** An HTTP server on loopback. `answer` gives a body or a status, or else uses the response itself. */
export async function httpServer(answer = () => "ok") {
  const requests = [];
  const server = createServer(async (request, response) => {
    const text = await readText(request);
    const seen = {
      method: request.method,
      path: request.url,
      headers: request.headers,
      body: text ? JSON.parse(text) : undefined,
    };
    requests.push(seen);
    const reply = await answer(seen, request, response);
    if (typeof reply === "number") response.writeHead(reply).end("refused");
    else if (reply !== undefined) response.end(typeof reply === "string" ? reply : JSON.stringify(reply));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, requests };
}
