import { createRequire } from "node:module";
import type Pino from "pino";
import { type Logger, Scrubber, TroupeError } from "#core";

const LEVELS = ["trace", "debug", "info", "warn", "error", "fatal", "silent"] as const;

export type LogLevel = (typeof LEVELS)[number];

/** A finished line has all that pino adds: children's bindings, errors' fields and formatted messages. */
function withoutSecrets(line: string): string {
  const fields: unknown = JSON.parse(line);
  const clean = new Scrubber().value(fields);
  return clean === fields ? line : `${JSON.stringify(clean)}\n`;
}

/** A logger of the user's own writes where its lines cannot be seen, so it is given clean arguments. */
function guarded(logger: Logger): Logger {
  const write =
    (level: LogLevel) =>
    (...args: unknown[]) => {
      if (typeof logger.isLevelEnabled === "function" && !logger.isLevelEnabled(level)) return;
      const scrubber = new Scrubber();
      Reflect.apply(
        logger[level],
        logger,
        args.map((each) => scrubber.value(each)),
      );
    };
  const child = (bindings: Pino.Bindings, options?: Pino.ChildLoggerOptions) =>
    guarded(logger.child(new Scrubber().value(bindings) as Pino.Bindings, options));
  return new Proxy(logger, {
    get(target, name): unknown {
      const level = LEVELS.find((known) => known === name);
      return level ? write(level) : name === "child" ? child : Reflect.get(target, name);
    },
  });
}

/** Gives the logger, which writes JSON lines to standard error. pino is loaded when something is first logged. */
export function lazyLogger(node: string, level = process.env.TROUPE_LOG || "info", given?: Logger): () => Logger {
  if (!LEVELS.some((known) => known === level)) {
    throw new TroupeError("INVALID_ARGUMENT", `The log level must be one of ${LEVELS.join(", ")}, not "${level}".`);
  }
  let logger = given && guarded(given);
  return () => {
    if (logger) return logger;
    const pino = createRequire(import.meta.url)("pino") as typeof Pino;
    return (logger = pino({ level, base: { node } }, { write: (line) => process.stderr.write(withoutSecrets(line)) }));
  };
}
