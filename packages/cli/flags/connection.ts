import type { Command } from "commander";
import { type OpenOptions, TroupeError } from "#troupe";
import type { OutboxOptions } from "#runtime";

/** Each flag's value and help, under the name that commander gives it. */
const FLAGS = {
  replicas: ["count", "how many NATS servers keep each new stream"],
  domain: ["name", "the JetStream domain to use, from across a leaf link"],
  outboxLimit: ["count", "how many messages may wait here for other domains"],
  outboxFull: ["policy", "what a message does to a full outbox: refuse or drop-oldest"],
  user: ["name", "the NATS user"],
  password: ["text", "that user's password"],
  token: ["text", "a NATS token"],
  creds: ["file", "a NATS credentials file"],
  tlsCa: ["file", "the authority that signed the servers' certificates"],
  tlsCert: ["file", "this process's certificate, for mutual TLS"],
  tlsKey: ["file", "that certificate's key"],
} as const;

type Name = keyof typeof FLAGS;

export type ConnectionFlags = Partial<Record<Name, string>>;

const NAMES = Object.keys(FLAGS) as Name[];
const SECRETS: Name[] = ["password", "token"];
const WAYS_TO_LOG_IN: Name[][] = [["user", "password"], ["token"], ["creds"]];

const flagOf = (name: Name) => `--${name.replace(/[A-Z]/, "-$&").toLowerCase()}`;
const variableOf = (name: Name) => `TROUPE_${name.replace(/[A-Z]/, "_$&").toUpperCase()}`;

export function withConnectionFlags(program: Command): Command {
  for (const name of NAMES) {
    const [value, help] = FLAGS[name];
    program.option(`${flagOf(name)} <${value}>`, `${help} (${variableOf(name)})`);
  }
  return program;
}

/** A connection flag on an embedded store most likely means that `--nats` was forgotten. */
export function refuseConnectionFlags(flags: ConnectionFlags): void {
  const given = NAMES.find((name) => flags[name] !== undefined);
  if (given) throw new TroupeError("INVALID_ARGUMENT", `${flagOf(given)} needs --nats or TROUPE_NATS.`);
}

/** A flag wins over its variable, and over the variables of the other ways to log in. */
export function connectionOptions(flags: ConnectionFlags, env: NodeJS.ProcessEnv): OpenOptions {
  const chosen = WAYS_TO_LOG_IN.find((way) => way.some((name) => flags[name] !== undefined));
  const overridden = chosen ? WAYS_TO_LOG_IN.filter((way) => way !== chosen).flat() : [];
  const read = (name: Name) => flags[name] ?? ((!overridden.includes(name) && env[variableOf(name)]) || undefined);

  const count = (name: Name) => {
    const text = read(name);
    if (text === undefined || /^\d+$/.test(text)) return text === undefined ? undefined : Number(text);
    throw new TroupeError("INVALID_ARGUMENT", `${flagOf(name)} and ${variableOf(name)} take a whole number.`);
  };
  const tls = { ca: read("tlsCa"), cert: read("tlsCert"), key: read("tlsKey") };
  return {
    replicas: count("replicas"),
    domain: read("domain"),
    outbox: { maxMessages: count("outboxLimit"), whenFull: read("outboxFull") as OutboxOptions["whenFull"] },
    user: read("user"),
    password: read("password"),
    token: read("token"),
    creds: read("creds"),
    tls: Object.values(tls).some((file) => file !== undefined) ? tls : undefined,
  };
}

/** The flags that were given, but for the secret ones. */
export function connectionWords(flags: ConnectionFlags): string[] {
  return NAMES.flatMap((name) => {
    const value = flags[name];
    return value === undefined || SECRETS.includes(name) ? [] : [flagOf(name), value];
  });
}
