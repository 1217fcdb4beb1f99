export const STARTER = `import { type Context, executor, workflow } from "troupe";

// Each value that an executor sends or returns goes along its edges.
const invite = executor({
  id: "invite",
  execute(names: string[] | undefined, ctx: Context<string>) {
    for (const name of names ?? ["Ada", "Grace"]) ctx.send(name);
  },
});

const greet = executor({
  id: "greet",
  // State is stored with the run. An executor that has it takes one message at a time.
  state: () => ({ greetings: [] as string[] }),
  async execute(name: string, ctx) {
    // Requests, files and other outside effects go in a step. Once its result is stored, a crash does not repeat it.
    const greeting = await ctx.step("compose", async () => \`Hello, \${name}!\`, { retry: { attempts: 3 } });

    // Try: npx troupe run --params '{"review": true}'
    if (ctx.params.review) {
      const approved = await ctx.ask<boolean>(\`Send "\${greeting}"?\`, { schema: { type: "boolean" } });
      if (!approved) return;
    }

    ctx.state.greetings.push(greeting);
    // With no edge to take it, this becomes an output. The last output is the run's result.
    return ctx.state.greetings.join(" ");
  },
});

export default workflow("greetings").start(invite).edge(invite, greet).build();
`;

export const starterTest = (file: string): string => `// Run with: node --test
import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { load } from "troupe";
import { simulate } from "troupe/testing";

const greetings = await load(fileURLToPath(new URL("${file}", import.meta.url)));

test("greets everyone", async () => {
  assert.equal(await simulate(greetings, ["Ada", "Alan"]).output(), "Hello, Ada! Hello, Alan!");
});

test("leaves out a greeting that is not approved", async () => {
  const answer = (question) => question.includes("Alan");
  const run = simulate(greetings, ["Ada", "Alan"], { params: { review: true }, answer });
  assert.equal(await run.output(), "Hello, Alan!");
});

test("does not compose a greeting again after a crash", async () => {
  let composed = 0;
  const run = simulate(greetings, ["Ada"], { params: { review: true }, steps: { compose: () => \`Hi \${++composed}\` } });
  const { questions } = await run.settled();
  run.crash();
  await run.answer(questions[0].id, true);
  assert.equal(await run.output(), "Hi 1");
});
`;

/** Troupe loads TypeScript as a bundler would, in CommonJS and ESM projects alike. */
export const TSCONFIG = `{
  "compilerOptions": {
    "target": "es2022",
    "module": "preserve",
    "moduleResolution": "bundler",
    "allowImportingTsExtensions": true,
    "strict": true,
    "skipLibCheck": true,
    "noEmit": true
  }
}
`;
