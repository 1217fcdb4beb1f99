import { createRequire } from "node:module";
import { isAbsolute, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { onFileAnnounced } from "#io";
import { isInterrupted } from "../interruption.ts";
import { type LoadedFile, POLL_MS, stampOf } from "./stamp.ts";

/** Set by the supervisor, for the process that does a command's work. */
export const WATCHED_VARIABLE = "TROUPE_WATCHED";

export const isWatched = process.env[WATCHED_VARIABLE] !== undefined && process.connected;

const reported = new Set<string>();

function report(path: string): void {
  if (reported.has(path) || !isAbsolute(path) || path.split(sep).includes("node_modules")) return;
  reported.add(path);
  // It fails only if the supervisor has gone, which ends this process too.
  process.send?.({ path, stamp: stampOf(path) } satisfies LoadedFile, () => undefined);
}

/** Node keeps no list of the ES modules that it has loaded, but V8 tells a debugger of each script. */
async function reportScripts(): Promise<void> {
  const session = new (await import("node:inspector")).Session();
  const onScript = ({ params: { url } }: { params: { url: string } }) =>
    report(url.startsWith("file:///") ? fileURLToPath(url) : url);
  session.connect();
  session.on("Debugger.scriptParsed", onScript).on("Debugger.scriptFailedToParse", onScript);
  session.post("Debugger.enable");
  session.post("Debugger.setSkipAllPauses", { skip: true });
}

/** Imported JSON is no script, and shows only here. */
function reportRequired(): void {
  Object.keys(createRequire(import.meta.url).cache).forEach(report);
}

/** Tells the supervisor of every file that this process loads, and stops when the supervisor lets go or dies. */
export async function reportToSupervisor(): Promise<void> {
  Reflect.deleteProperty(process.env, WATCHED_VARIABLE);
  // A Ctrl-C reaches both processes, and a second signal would cut short the steps under way.
  process.on("disconnect", () => isInterrupted() || process.kill(process.pid, "SIGTERM"));
  process.channel?.unref();

  onFileAnnounced(report);
  await reportScripts();
  setInterval(reportRequired, POLL_MS).unref();
  process.on("exit", reportRequired);
}
