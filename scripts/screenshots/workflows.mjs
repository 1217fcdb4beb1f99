// The workflows in the screenshots. Their model is scripted, and its prices are made up.
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { adapterTools, adc, agent, executor, forEach, gpioOut, tool, workflow } from "troupe";
import { z } from "zod";

const NOTES = {
  plain:
    "Version 2.4 resumes an upload from its last byte after a dropped connection. Search is twice as fast on large " +
    "folders, and the export no longer loses accents in file names.",
  friendly:
    "Good news: version 2.4 resumes an upload from its last byte, even after a dropped connection. Search is twice " +
    "as fast on large folders, and your export now keeps the accents in file names. Enjoy!",
  terse: "2.4: resumable uploads, faster search, accents kept in exports.",
};
const CHANGES = ["Resume uploads after a dropped connection", "Index folders for search", "Keep accents in exports"];

export const FILES = {
  "src/upload.ts":
    "export async function upload(file: File) {\n  const response = await send(file, 0);\n  return response.ok;\n}\n",
};
const EDITS = {
  "src/upload.ts":
    "export async function upload(file: File) {\n  const offset = await storedBytes(file);\n" +
    "  const response = await send(file, offset);\n  return response.ok;\n}\n",
  "CHANGELOG.md": "# 2.4\n\n- Uploads resume after a dropped connection.\n",
};

function supportReply(instructions, { role, content }) {
  if (role === "tool") return { text: "Your stoneware teapot, order 1042, was delivered on Monday." };
  if (content.includes("1042")) return { toolCalls: [{ name: "lookUpOrder", arguments: { order: "1042" } }] };
  if (!content.includes("return")) return { text: "You are welcome. Enjoy your tea!" };
  return instructions.includes("30 days")
    ? { text: "Yes. You can return it within 30 days of its delivery, as long as it is unused." }
    : { text: "Yes. You can return it within a year of its delivery, even if it is used." };
}

function replyTo({ messages }, { executor, model }) {
  const [first, last] = [messages[0].content, messages.at(-1)];
  if (executor === "support") return supportReply(first, last);
  if (executor === "fix" && last.role !== "tool") {
    const write = ([path, content]) => ({ name: "fs__write-file", arguments: { path, content } });
    return { toolCalls: Object.entries(EDITS).map(write) };
  }
  if (executor === "summarize") return { text: `For users: ${last.content}.` };
  const tone = Object.keys(NOTES).find((each) => first.includes(each));
  return { text: executor === "write" ? NOTES[tone] + (model === "large" ? " Update from Settings." : "") : "Done." };
}

let calls = 0;

const scripted = {
  offline: true,
  async generate(prompt, call) {
    const reply = replyTo(prompt, call);
    const words = reply.text?.match(/\s*\S+/g) ?? [];
    const count = ++calls;
    await sleep(200 + ((count * 137) % 400));
    // This run is photographed in mid-sentence.
    if (call.runId === "notes-2.5" && call.executor === "write") {
      for (const word of words.slice(0, 24)) call.onToken(word);
      await once(call.signal, "abort");
    }
    return { ...reply, usage: { inputTokens: 640 + ((count * 53) % 300), outputTokens: 9 * words.length + 12 } };
  },
};

export const models = {
  provider: "scripted",
  providers: { scripted },
  prices: { small: { input: 0.8, output: 4 }, large: { input: 3, output: 15 } },
};

const collect = executor({
  id: "collect",
  input: z.object({ repository: z.string(), since: z.string() }),
  state: () => ({ commits: 0 }),
  async execute(_, ctx) {
    const changes = await ctx.step("git log", () => CHANGES);
    ctx.state.commits = changes.length;
    return changes;
  },
});
const summarize = agent({ id: "summarize", model: "small", instructions: "Say what this change means to a user." });
const each = forEach({ id: "changes", worker: summarize });
const outline = executor({ id: "outline", execute: (summaries) => summaries.join("\n") });
const write = agent({
  id: "write",
  place: { labels: { gpu: "yes" } },
  model: ({ model }) => model,
  instructions: ({ tone }) => `Write release notes in a ${tone} tone.`,
});
const verdict = z.object({
  decision: z.enum(["publish", "rewrite"]).meta({ title: "Decision" }),
  channels: z.array(z.enum(["blog", "e-mail", "in-app"])).meta({ title: "Channels" }),
  note: z.string().optional().meta({ title: "Note for the writer" }),
});
const review = executor({
  id: "review",
  async execute(draft, ctx) {
    if (!ctx.params.review) return draft;
    const { decision } = await ctx.ask({ question: "Publish these release notes?", draft }, { schema: verdict });
    return decision === "publish" ? draft : `Again: ${draft}`;
  },
});
const publish = executor({ id: "publish", execute: (text, ctx) => ctx.step("post", () => text) });

export const notes = workflow("release-notes")
  .start(collect)
  .edge(collect, each)
  .edge(each, outline)
  .edge(outline, write)
  .edge(write, review)
  .switch(review, [{ when: (text) => text.startsWith("Again"), to: write }], publish)
  .build();

const refund = executor({
  id: "refund",
  async execute({ order, amount }, ctx) {
    const question = { question: `Refund $${amount} for order ${order}?`, reason: "The parcel arrived damaged." };
    if (amount > 100 && !(await ctx.ask(question, { schema: z.boolean(), timeoutMs: 14_400_000 }))) return "refused";
    return ctx.step("pay", () => {
      const cause = new Error("The payment service answered 422: the amount must be positive.");
      if (amount < 0) throw new Error(`Order ${order} could not be refunded.`, { cause });
      return "paid";
    });
  },
});
export const refunds = workflow("refunds").start(refund).build();

const send = executor({
  id: "send",
  execute: (number, ctx) =>
    ctx.step("e-mail", async ({ signal }) => {
      if (number % 11 === 7) throw new Error("The mailbox is full.");
      // This batch is photographed before its end.
      if (number >= 26) await once(signal, "abort");
    }),
});
export const invoices = workflow("invoices")
  .start(forEach({ id: "customers", worker: send, onError: "finish" }))
  .build();

const lookUpOrder = tool({
  name: "lookUpOrder",
  description: "Gives an order's item and status.",
  input: z.object({ order: z.string() }),
  run: () => ({ item: "Stoneware teapot", status: "delivered on Monday" }),
});
export const SHOP = "You help the customers of Kettle & Leaf, a tea shop. Be brief.";
export const support = agent({
  id: "support",
  key: true,
  place: { labels: { region: "eu" } },
  model: "large",
  instructions: SHOP,
  tools: [lookUpOrder],
});

const route = executor({
  id: "route",
  execute: (text, { params }) => (params.rules.split(" ").some((word) => text.includes(word)) ? "billing" : "shipping"),
});
export const triage = workflow("triage").start(route).build();

const fix = agent({ id: "fix", model: "large", instructions: "Fix the issue.", tools: adapterTools(["fs"]) });
export const fixes = workflow("bug-fixer").start(fix).build();

const soil = adc({ id: "soil", device: "probe", channel: 0 });
const decide = executor({ id: "decide", execute: (moisture) => moisture < 300 });
const valve = gpioOut({ id: "valve", device: "header", line: 17 });
export const watering = workflow("greenhouse").start(soil).edge(soil, decide).edge(decide, valve).build();

const look = executor({ id: "look", place: { device: "north-camera" }, execute: () => "clear" });
export const patrol = workflow("patrol").start(look).build();
