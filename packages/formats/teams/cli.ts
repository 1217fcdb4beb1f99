import { InvalidArgumentError, Option } from "commander";
import { absolute, clip, counted, type Feature, repeated } from "#cli";
import { SCRUBBED, urlMayHoldSecret } from "#core";
import type { TeamLoadOptions, TeamSettings } from "./extension.ts";
import type { StepChange } from "./run/index.ts";

export interface TeamFlags {
  team?: string;
  watch?: boolean;
  url?: string[];
  artifacts?: string;
  artifactBaseDir?: string;
}

const PREVIEW_LENGTH = 120;
const LAST_LINES_MS = 1000;

const halves = (text: string): [string, string] => [
  text.slice(0, Math.max(0, text.indexOf("="))),
  text.slice(text.indexOf("=") + 1),
];

function redirection(text: string, earlier?: string[]): string[] {
  const isAddress = (half: string) =>
    URL.canParse(/^https?:\/\//i.test(half) ? half : `http://${half}`) && !/^(?!https?:)\w+:\/\//i.test(half);
  if (halves(text).every(isAddress)) return repeated(text, earlier);
  throw new InvalidArgumentError(
    "It must be FROM=TO, each a host or the start of a URL, such as tools.internal=http://127.0.0.1:8080.",
  );
}

const urlsOf = ({ url }: TeamFlags) => url && Object.fromEntries(url.map(halves));

/** Of a redirection with a secret, only which addresses it is for. */
function storable(text: string): string {
  const [from, to] = halves(text);
  if (!urlMayHoldSecret(from)) return urlMayHoldSecret(to) ? `${from}=${SCRUBBED}` : text;
  return `${new URL(from.includes("://") ? from : `http://${from}`).host}=${SCRUBBED}`;
}

const withoutSecrets = ({ url }: TeamFlags) => ({ url: url?.map(storable) });

function describe({ step, phase, output, tokens, costUSD, elapsed, err = "", retryCount }: StepChange): string {
  const preview = clip((err || output).replace(/\s+/g, " ").trim(), PREVIEW_LENGTH);
  if (phase === "Running") return `[running] ${step}`;
  if (phase === "Pending") return `[retry ${retryCount}] ${step}: ${preview}`;
  const cost = costUSD === null ? "cost unknown" : `$${costUSD.toFixed(4)}`;
  const figures = `${counted(tokens.totalTokens, "token")}, ${cost}, ${(elapsed / 1000).toFixed(1)} s`;
  return `[${phase === "Succeeded" ? "done" : "failed"}] ${step} (${figures})${preview && `: ${preview}`}`;
}

export const teams: Feature<TeamFlags, TeamSettings & TeamLoadOptions> = {
  load: [new Option("--team <name>", "which of the files' teams (default: the first; for a node, all)")],
  run: [new Option("--watch", "print a line for each event of a team's steps")],
  node: [
    new Option("--url <from=to>", "send a team's requests for a host or URL to another; repeatable").argParser(
      redirection,
    ),
    new Option("--artifacts <folder>", "keep teams' artifacts here, and not in the store").argParser(absolute),
    new Option("--artifact-base-dir <folder>", "where a team's steps have their files, as FOLDER/STEP/NAME").argParser(
      absolute,
    ),
  ],
  loadOptions: ({ team }) => ({ team }),
  openOptions: (flags) => ({
    urls: urlsOf(flags),
    artifactStore: flags.artifacts,
    artifactBaseDir: flags.artifactBaseDir,
  }),
  withoutSecrets,
  runOptions: (flags) => ({ urls: urlsOf(withoutSecrets(flags)) }),

  watchesFormat: "teams",
  async watch(run, { watch }, output, signal) {
    if (!watch) return;
    // The run's end can be heard of before its last events have been read.
    const reading = new AbortController();
    signal.addEventListener("abort", () => setTimeout(() => reading.abort(), LAST_LINES_MS).unref());
    for await (const { type, name, data } of run.events({ signal: reading.signal })) {
      if (type === "custom" && name === "team.step") output.note(describe(data as StepChange));
    }
  },
};
