// Runs the built command line again and again in one process, since loading it costs more than most commands do.
// Each message holds a command's arguments, variables and folder. Both streams get `mark` when it has ended.
import { createRequire } from "node:module";
import { fileURLToPath, pathToFileURL } from "node:url";

const [main, mark] = process.argv.slice(2);
const { exit, stdout, stderr } = process;
const writes = [stdout.write, stderr.write];
let calls = 0;

/** Gives a function that removes the listeners that were added meanwhile. */
function listenersOf(emitter) {
  const before = new Set(emitter.eventNames().flatMap((name) => emitter.listeners(name)));
  return () => {
    for (const name of emitter.eventNames())
      for (const listener of emitter.listeners(name)) if (!before.has(listener)) emitter.off(name, listener);
  };
}

const timersAndHandles = () => process.getActiveResourcesInfo().filter((kind) => !/Req/.test(kind)).length;

/** A test may change the code that it has written, and the next command must see that. */
function forgetTestsOwnCode() {
  const root = fileURLToPath(new URL("../..", import.meta.url));
  const isTestsOwn = (path) => !path.startsWith(root) && !path.includes("/node_modules/");
  const { cache } = createRequire(import.meta.url);
  for (const path of Object.keys(cache).filter(isTestsOwn)) delete cache[path];
}

process.on("disconnect", () => exit());
process.on("message", async ({ args, env, cwd }) => {
  process.argv = [process.execPath, main, ...args];
  for (const name of Object.keys(process.env)) delete process.env[name];
  Object.assign(process.env, env);
  process.chdir(cwd);
  const restores = [process, stdout, stderr].map(listenersOf);
  const held = timersAndHandles();

  // The query makes Node run the entry again, while the modules that it imports stay loaded.
  let hasReturned = false;
  const code = await new Promise((resolve) => {
    process.exit = resolve;
    void import(`${pathToFileURL(main)}?${++calls}`).then(() => (hasReturned = true));
  });
  await new Promise(setImmediate);
  // What a command leaves running must end with it, as it would in a process of its own.
  if (!hasReturned || timersAndHandles() > held) exit(code);

  forgetTestsOwnCode();
  for (const restore of restores) restore();
  [stdout.write, stderr.write] = writes;
  for (const stream of [stdout, stderr]) stream.write(`${mark}${code}\n`);
});
