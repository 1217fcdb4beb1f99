import { agent, executor, open, workflow } from "../../dist/packages/troupe/index.js";
import { rows } from "./rows.mjs";

/** The public methods that no row measures, by the reason. */
const EXEMPT = {
  "It only makes a handle, or reaches nothing but this process.": [
    ...["troupe.run", "troupe.actor", "troupe.conversation", "troupe.service", "troupe.serve"],
    ...["ctx.service", "ctx.needed", "ctx.halted", "run.workflow", "troupe.hostFiles"],
  ],
  "Its cost depends on the number of nodes or devices, and on nothing that is stored.": [
    ...["troupe.nodes", "troupe.fleet", "troupe.outbox", "troupe.devices", "troupe.setDevice", "troupe.watchDevices"],
    "ctx.callAll",
  ],
};

function methodsOf(name, object) {
  const methods = [];
  for (let owner = object; owner !== Object.prototype; owner = Object.getPrototypeOf(owner)) {
    for (const [key, { value }] of Object.entries(Object.getOwnPropertyDescriptors(owner)))
      if (typeof value === "function" && key !== "constructor") methods.push(`${name}.${key}`);
  }
  return methods;
}

/** The methods of a troupe, a run, a conversation and a context that have neither a row nor a reason to have none. */
export async function uncovered() {
  const troupe = await open({ data: ":memory:" });
  const execute = (_, ctx) => [...methodsOf("ctx", ctx), ...methodsOf("shared", ctx.shared)];
  const run = await troupe.start(
    workflow("look")
      .start(executor({ id: "look", execute }))
      .build(),
  );
  const methods = [
    ...methodsOf("troupe", troupe),
    ...methodsOf("run", run),
    ...methodsOf("conversation", troupe.conversation(agent({ id: "chat", key: true }), "one")),
    ...(await run.output()),
  ];
  await troupe.close();
  const known = new Set([...Object.values(EXEMPT), ...Object.values(rows).map(({ covers = [] }) => covers)].flat());
  return [...new Set(methods)].filter((method) => !known.has(method));
}
