import { InvalidArgumentError, Option } from "commander";
import type { OpenOptions } from "#troupe";
import { SCRUBBED, urlMayHoldSecret, type Price } from "#troupe/internal";
import { repeated } from "../flags/values.ts";
import { TokenPrinter } from "../print/tokens.ts";
import type { Feature } from "./feature.ts";

export interface ModelFlags {
  provider?: string;
  model?: string;
  allowCloud?: boolean;
  local?: boolean;
  localUrl?: string;
  localConcurrency?: number;
  localQueueMs?: number;
  stallMs?: number;
  price?: string[];
  reveal?: string[];
  stream?: boolean;
  /** Default: only at a terminal. */
  showTokens?: boolean;
}

const PRICE = /^(.+)=(\d*\.?\d+)\/(\d*\.?\d+)$/;

function price(text: string, earlier?: string[]): string[] {
  if (PRICE.test(text)) return repeated(text, earlier);
  throw new InvalidArgumentError(
    "It must be MODEL=INPUT/OUTPUT, in US dollars for a million tokens, such as house-model=1.25/10.",
  );
}

/** `auto` leaves the choice to each model's name. */
const providerName = (name: string) => (name === "auto" ? "" : name);

function priceEntry(text: string): [string, Price] {
  const [, model = "", input, output] = PRICE.exec(text) ?? [];
  return [model, { input: Number(input), output: Number(output) }];
}

export function modelOptions(flags: ModelFlags): OpenOptions {
  const { provider, model, allowCloud, localUrl, localConcurrency, localQueueMs, stallMs, stream } = flags;
  const revealed = flags.reveal?.flatMap((kinds) => kinds.split(","));
  return {
    ...{ model, allowCloud, localUrl, localConcurrency, localQueueMs, stallMs, stream },
    provider: provider || undefined,
    allowLocal: flags.local,
    prices: flags.price && Object.fromEntries(flags.price.map(priceEntry)),
    sanitizer: revealed && Object.fromEntries(revealed.map((kind) => [kind.trim(), false])),
  };
}

/**
 * A command that follows a run on NATS works on others too, which must not get its provider or model. One that the run
 * was not `startedWith` can reach it only as the node's.
 */
export function withoutRunsModel<Flags extends ModelFlags>(flags: Flags, startedWith: string[]): Flags {
  const unlessCarried = (name: "provider" | "model") =>
    startedWith.includes(`--${name}=${flags[name]}`) ? undefined : flags[name];
  return { ...flags, provider: unlessCarried("provider"), model: unlessCarried("model") };
}

export const models: Feature<ModelFlags> = {
  node: [
    new Option("--provider <name>", "answer every model call with this provider; mock works offline").argParser(
      providerName,
    ),
    new Option("--model <name>", "the model for calls that name none"),
    new Option("--allow-cloud", "let model calls leave this machine"),
    new Option("--no-local", "make no calls to a model server on this machine"),
    new Option("--local-url <url>", "the server of the provider local (default: http://localhost:11434)"),
    new Option("--local-concurrency <count>", "how many local model calls to make at once").argParser(Number),
    new Option("--local-queue-ms <ms>", "fail a local call that waits longer for its turn").argParser(Number),
    new Option("--stall-ms <ms>", "how long a model's server may send nothing").argParser(Number),
    new Option("--price <model=in/out>", "a model's price, in US dollars for a million tokens; repeatable").argParser(
      price,
    ),
    new Option(
      "--reveal <kinds>",
      "let models read these: credential, email, iban, card, ip, hostname, phone",
    ).argParser(repeated),
    new Option("--no-stream", "ask providers for whole replies"),
    new Option("--show-tokens", "print models' text as it arrives, also when not at a terminal"),
  ],
  openOptions: modelOptions,
  withoutSecrets: ({ localUrl }) => (localUrl && urlMayHoldSecret(localUrl) ? { localUrl: SCRUBBED } : {}),
  runOptions: ({ provider, model }) => ({ ...(provider && { provider }), ...(model && { model }) }),
  async watch(run, { showTokens }, _output, signal) {
    if (showTokens ?? process.stderr.isTTY) await new TokenPrinter().follow(run, signal);
  },
};
