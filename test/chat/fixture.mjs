// A node or a web process of a chat on NATS. Arguments: which of the two, and `open`'s options as JSON.
import { once } from "node:events";
import { agent, open } from "troupe";
import { agUiHandler, chatHandler } from "troupe/server";

const [role, options] = process.argv.slice(2);
const { name } = JSON.parse(options);
const support = agent({ id: "support", key: true, model: "slow/one" });

/** Each node has words of its own, and ends its reply when it gets SIGUSR2. */
async function generate(prompt, { onToken }) {
  const told = once(process, "SIGUSR2");
  onToken(`Here is ${name}, `);
  await told;
  onToken("and that is all.");
  return `Here is ${name}, and that is all.`;
}

if (role === "node") {
  const troupe = await open({ ...JSON.parse(options), providers: { slow: { offline: true, generate } } });
  await troupe.host(support);
  console.log("ready");
} else {
  const troupe = await open({ ...JSON.parse(options), http: 0 });
  const conversation = (request, chatId) => chatId;
  troupe.serve({ method: "*", path: "/api/*", handle: chatHandler(troupe, support, { conversation }) });
  troupe.serve({ method: "*", path: "/agent", handle: agUiHandler(troupe, support, { conversation }) });
  console.log(`ready ${troupe.http.url}`);
}
