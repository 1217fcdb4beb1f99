// A cluster of three nodes, with a run in each state.
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { open, sweep } from "troupe";
import { serveApi } from "troupe/server";
import {
  FILES,
  fixes,
  invoices,
  models,
  notes,
  patrol,
  refunds,
  SHOP,
  support,
  triage,
  watering,
} from "./workflows.mjs";

const NODES = [
  { name: "cloud-1", labels: { region: "eu" } },
  { name: "cloud-2", labels: { region: "eu", gpu: "yes" } },
];
const BOARD = {
  name: "greenhouse-pi",
  slots: 8,
  simulate: true,
  devices: {
    gpios: { header: { chip: "gpiochip0" } },
    adcs: { probe: { device: "/sys/bus/iio/devices/iio:device0" } },
  },
};

const TONES = { plain: 0.7, friendly: 0.78, terse: 0.46 };
const MODELS = { small: 0, large: 0.14 };

async function seqOf(run, wanted) {
  return (await run.history()).find(({ type, executor }) => type === "step.completed" && executor === wanted).seq;
}

const TICKETS = {
  "I want a refund": "billing",
  "Where is my parcel?": "shipping",
  "The invoice is wrong": "billing",
  "My card was charged twice": "billing",
  "Can you add a gift card to the parcel?": "shipping",
  "The box was damaged": "shipping",
};

async function addConversations(troupe) {
  const ann = troupe.conversation(support, "ann");
  for (const text of ["Where is order 1042?", "Can I return it if I do not like it?"]) await ann.send(text);
  const instructions = `${SHOP} Unused goods can be returned for 30 days.`;
  const fork = await ann.fork({ key: "ann-with-policy", instructions });
  const { turn } = await fork.status();
  for await (const { type } of turn ? fork.events({ turn }) : []) if (type === "end") break;
}

async function addRuns(troupe, workspace) {
  const settle = async (...start) => {
    const run = await troupe.start(...start);
    await run.settled();
    return run;
  };
  const release = (id, params) => [
    notes,
    { repository: "example/files", since: "v2.3.0" },
    { id, params: { tone: "plain", model: "small", review: false, ...params } },
  ];

  await sweep(troupe, triage, {
    id: "triage-rules",
    cases: Object.entries(TICKETS).map(([input, expected]) => ({ input, expected })),
    vary: { rules: ["refund", "refund invoice card"] },
    score: ({ output, case: { expected } }) => output === expected,
  });
  const original = await settle(...release("notes-2.4"));
  const at = await seqOf(original, "write");
  let scored = 0;
  await sweep(troupe, original.id, {
    id: "tone-and-model",
    at,
    vary: { tone: Object.keys(TONES), model: ["small", "large"] },
    repeat: 3,
    score: ({ output }) => {
      const tone = output.startsWith("Good") ? "friendly" : output.startsWith("2.4") ? "terse" : "plain";
      return TONES[tone] + MODELS[output.endsWith("Settings.") ? "large" : "small"] + ((++scored * 7) % 5) / 50 - 0.04;
    },
  });
  await settle(refunds, { order: 7731, amount: 18 }, { id: "refund-7731" });
  await settle(watering, null, { id: "water-0600" });
  await settle(refunds, { order: 7744, amount: -5 }, { id: "refund-7744", tags: { customer: "ann" } });
  await (await original.fork({ at, id: "notes-2.4-friendly", params: { tone: "friendly", model: "large" } })).result();
  await settle(fixes, "Uploads start again from zero.", { id: "fix-upload", options: { workspace, stage: true } });
  await settle(refunds, { order: 7750, amount: 240 }, { id: "refund-7750", tags: { customer: "bob" } });
  await troupe.start(invoices, [...Array(40).keys()], { id: "invoices-december" });
  await troupe.start(patrol, null, { id: "patrol-north" });
  await settle(...release("notes-2.4.1", { review: true }));
  await troupe.start(...release("notes-2.5", { tone: "friendly", model: "large" }));
}

export async function setScene(nats, workspace) {
  for (const [name, content] of Object.entries(FILES)) {
    mkdirSync(dirname(join(workspace, name)), { recursive: true });
    writeFileSync(join(workspace, name), content);
  }
  const common = { nats, logLevel: "error", ...models };
  const [troupe, board, ...nodes] = await Promise.all(
    [{ http: 0 }, BOARD, ...NODES].map((own) => open({ ...common, ...own })),
  );
  await Promise.all([
    board.host(watering),
    ...nodes.map((node) => node.host(notes, refunds, fixes, patrol, invoices, support, triage)),
  ]);
  serveApi(troupe, { workflows: [notes, refunds] });
  await Promise.all([addRuns(troupe, workspace), addConversations(troupe)]);
  const close = () => Promise.all([troupe, board, ...nodes].map((each) => each.close({ graceMs: 0 })));
  const written = await seqOf(troupe.run("notes-2.4"), "write");
  return { url: troupe.http.url, written, close };
}
