import { messageOf, TroupeError } from "#core";

export interface Finding {
  check: "node" | "modules" | "store" | "server" | "replicas" | "sync" | "devices" | "keys" | "workflows";
  /** `fail`: it will not work. `warn`: it works, at a risk or with something missing. */
  status: "ok" | "warn" | "fail";
  message: string;
  /** What to do, unless it is `ok`. */
  mend?: string;
  /** The code of the error that a node would get. */
  code?: string;
}

/** Functions that make one check's findings. */
export const findingsOf = (check: Finding["check"]) => ({
  ok: (message: string): Finding => ({ check, status: "ok", message }),
  warn: (message: string, mend: string): Finding => ({ check, status: "warn", message, mend }),
  fail: (message: string, mend: string): Finding => ({ check, status: "fail", message, mend }),
  /** `mends` are by error code. */
  failure: (error: unknown, otherwise: string, mends: Partial<Record<TroupeError["code"], string>> = {}): Finding => {
    const code = error instanceof TroupeError ? error.code : undefined;
    const mend = (code && mends[code]) ?? otherwise;
    return { check, status: "fail", message: messageOf(error), mend, ...(code && { code }) };
  },
});

export function size(bytes: number): string {
  return bytes < 2 ** 30 ? `${Math.round(bytes / 2 ** 20)} MiB` : `${(bytes / 2 ** 30).toFixed(1)} GiB`;
}
