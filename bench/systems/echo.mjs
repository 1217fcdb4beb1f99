// The other process of the JetStream floor that makes a request before each append.
import { connect } from "nats";

process.on("disconnect", () => process.exit());
const connection = await connect({ servers: process.argv[2], noAsyncTraces: true });
connection.subscribe("echo", { callback: (_error, message) => message.respond(message.data) });
await connection.flush();
process.send("ready");
