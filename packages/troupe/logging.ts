import { createRequire } from "node:module";
import type Pino from "pino";
import { type Logger, TroupeError } from "#core";

const LEVELS = ["trace", "debug", "info", "warn", "error", "fatal", "silent"] as const;

export type LogLevel = (typeof LEVELS)[number];

/** A pino path covers one depth only. */
const SECRET_PATHS = ["password", "secret", "token", "apiKey", "authorization"].flatMap((name) => [
  name,
  `*.${name}`,
  `*.*.${name}`,
]);

/** Gives the logger, which writes JSON lines to standard error. pino is loaded when something is first logged. */
export function lazyLogger(node: string, level = process.env.TROUPE_LOG || "info", given?: Logger): () => Logger {
  if (!LEVELS.some((known) => known === level)) {
    throw new TroupeError("INVALID_ARGUMENT", `The log level must be one of ${LEVELS.join(", ")}, not "${level}".`);
  }
  let logger = given;
  return () => {
    if (logger) return logger;
    const pino = createRequire(import.meta.url)("pino") as typeof Pino;
    return (logger = pino({ level, base: { node }, redact: SECRET_PATHS }, process.stderr));
  };
}
