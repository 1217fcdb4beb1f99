// Erasing. Its runs are outside the model: each operation has an id of its own, which it uses and erases several times.
// Every use has another word, and nothing of one use may show in a later one.
import { refusal } from "./run-operations.mjs";
import { sleep } from "./scheduler.mjs";
import { paddingOf } from "./witness.mjs";
import { drawSize } from "./workloads.mjs";

const RETAIN_MS = 300;

export function defineErasable({ executor, workflow, removeFromCatalog }) {
  const write = executor({
    id: "write",
    state: () => ({ words: [] }),
    async execute(page, ctx) {
      const { word, size, ms, rounds } = page;
      const found = await ctx.step("think", () => sleep(ms).then(() => ({ word, padding: paddingOf(size) })));
      if (rounds === 2) await ctx.sleep(ms);
      ctx.state.words.push(found.word);
      return rounds > 1 ? { ...page, rounds: rounds - 1 } : ctx.state.words.join(" ");
    },
  });
  const loop = (name, options) =>
    workflow(name, options)
      .start(write)
      .edge(write, write, { when: (page) => typeof page === "object" })
      .build({ output: write });
  const notebook = executor({
    id: "notebook",
    key: ({ key }) => key,
    tags: ({ key }) => ({ owner: key }),
    state: () => ({ words: [] }),
    async execute({ word, ms }, ctx) {
      await ctx.step("think", () => sleep(ms));
      ctx.state.words.push(word);
      return [...ctx.state.words];
    },
  });
  removeFromCatalog(notebook);
  return { diary: loop("diary"), fleeting: loop("fleeting", { retainMs: RETAIN_MS }), notebook };
}

const drawMs = (random) => random.pick([1, 5, 40, 400, 1200]);

/** A run that ends before it is read may be pruned, or have expired. */
async function useRun({ random, troupe, code, violate }, name, id, word, isAwaited) {
  const page = { word, size: drawSize(random), ms: drawMs(random), rounds: 3, padding: paddingOf(drawSize(random)) };
  const run = await troupe.start(code.erasable[name], page, { id, tags: { owner: id } });
  if (!isAwaited) return sleep(drawMs(random));
  const check = (output) =>
    output === [word, word, word].join(" ") || violate("not-erased", `${id} gave "${output}" for ${word}`);
  await refusal(run.output().then(check), "RUN_PRUNED", name === "fleeting" && "UNKNOWN_RUN");
}

async function useActor({ random, troupe, code, violate }, key, word, isAwaited) {
  const message = () => ({ key, word, ms: drawMs(random) });
  const words = await troupe.call(code.erasable.notebook, message(), { id: "first" });
  if (words.join() !== word) violate("not-erased", `${key} has [${words}] after its first message, ${word}`);
  for (let left = isAwaited ? 0 : random.between(1, 3); left > 0; left--)
    await troupe.send(code.erasable.notebook, message());
}

/** `erase` is given the context, the id or key, and the handle. */
const useAndErase = (erase) =>
  async function perform(context) {
    const { simulation, random, model, troupe, code, say, violate } = context;
    const [name, isActor] = [simulation.newName("scratch"), random.chance(0.4)];
    const handle = isActor ? troupe.actor(code.erasable.notebook, name) : troupe.run(name);
    model.erasable.push(handle.id);
    for (const word of ["one", "two", "three"]) {
      say(`uses ${handle.id} for ${word}`);
      const isAwaited = word === "three" || random.chance(0.3);
      await (isActor ? useActor(context, name, word, isAwaited) : useRun(context, "diary", name, word, isAwaited));
      say(`erases ${handle.id}`);
      await erase(context, name, handle);
      // A node that was held up may begin an erased actor again. It takes that back before the actor has had a message.
      const check = (events) => (isActor && events.length <= 1) || violate("not-erased", `${handle.id} is still there`);
      await refusal(handle.history().then(check), "UNKNOWN_RUN");
    }
  };

export const ERASING_OPERATIONS = {
  "run.erase": { weight: 1, erases: true, perform: useAndErase((context, name, handle) => handle.erase()) },
  "troupe.erase": {
    weight: 1,
    erases: true,
    perform: useAndErase(async ({ model, troupe, violate }, owner, handle) => {
      const { erased } = await troupe.erase({ tags: { owner } });
      if (erased.join() === handle.id) return;
      // A pruned run has lost its tags.
      if (erased.length > 0 || model.prunes.length === 0)
        violate("not-erased", `it gives [${erased}] for ${handle.id}`);
      await handle.erase();
    }),
  },
  "troupe.start with retainMs": {
    weight: 0.5,
    erases: true,
    async perform(context) {
      const id = context.simulation.newName("fleeting");
      context.model.erasable.push(id);
      await useRun(context, "fleeting", id, "once", true);
    },
  },
};
