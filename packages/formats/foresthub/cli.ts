import { setFlagsFromString } from "node:v8";
import { Option } from "commander";
import { absolute, type Feature } from "#cli";
import type { LogLevel } from "#host";
import { variable } from "./api/variable.ts";
import type { ForestHubLoadOptions } from "./extension.ts";

export interface ForestHubFlags {
  mapping?: string;
  resources?: string;
  secrets?: string;
  strictExpressions?: boolean;
  devices?: string;
  name?: string;
}

const LOG_LEVELS: Record<string, LogLevel | undefined> = {
  ...{ trace: "trace", debug: "debug", info: "info", warn: "warn", warning: "warn" },
  ...{ error: "error", fatal: "fatal", silent: "silent" },
};

/** V8 sizes its heap for speed. On a small board that is a third of what a busy node holds. */
function favourMemory(): void {
  setFlagsFromString("--optimize-for-size");
  setFlagsFromString("--semi-space-growth-factor=1");
}

export const forestHub: Feature<ForestHubFlags, ForestHubLoadOptions> = {
  load: [
    new Option("--mapping <file>", "binds a ForestHub workflow's channels and models").argParser(absolute),
    new Option("--resources <file>", "a ForestHub workflow's brokers and model servers").argParser(absolute),
    new Option("--secrets <file>", "passwords and keys for those resources, by ref").argParser(absolute),
    new Option("--strict-expressions", "refuse the ForestHub expressions that would get a warning"),
  ],
  variables: { "--devices": "ENGINE_DEVICE_MANIFEST_FILE" },
  loadOptions: ({ mapping, resources, secrets, strictExpressions }) => ({
    ...{ mapping, resources, secrets },
    edge: { strictExpressions },
  }),
  openOptions({ mapping, devices }) {
    if (mapping ?? devices ?? variable("ENGINE_SECRET")) favourMemory();
    // LOG_LEVEL is a common name, so a value that means nothing here is some other program's.
    const level = variable("ENGINE_LOG_LEVEL") ?? variable("LOG_LEVEL") ?? "";
    return { logLevel: variable("TROUPE_LOG") ? undefined : LOG_LEVELS[level.toLowerCase()] };
  },
  async planNode(host, files, flags) {
    const plan = await (await import("./engine/boot.ts")).planBoot(host, files, flags);
    if (plan.hosts) favourMemory();
    return plan;
  },
};
