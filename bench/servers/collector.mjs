// An OTLP collector that drops what it gets.
import { createServer } from "node:http";

const server = createServer((request, response) =>
  request.resume().on("end", () => response.writeHead(200, { "content-type": "application/json" }).end("{}")),
);
server.listen(0, "127.0.0.1", () => process.send(`http://127.0.0.1:${server.address().port}`));
process.on("disconnect", () => process.exit());
