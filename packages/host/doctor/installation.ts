import { createRequire } from "node:module";
import { messageOf } from "#core";
import { type Finding, findingsOf } from "./finding.ts";

const require = createRequire(import.meta.url);

/** The native modules, and what is unavailable without each. */
const NATIVE = {
  lmdb: "the embedded store",
  serialport: "serial ports",
  onoff: "GPIO through sysfs (libgpiod's tools still serve)",
  "@napi-rs/keyring": "keys in the system's keyring (variables still serve)",
};

export function checkNode(): Finding {
  const { ok, fail } = findingsOf("node");
  const { node: version } = process.versions;
  const oldest = (require("troupe/package.json") as { engines: { node: string } }).engines.node.replace(">=", "");
  return version.localeCompare(oldest, "en", { numeric: true }) >= 0
    ? ok(`Node ${version}, on ${process.platform} ${process.arch}.`)
    : fail(`Node ${version} is older than ${oldest}.`, `Install Node ${oldest} or newer, and then run npm rebuild.`);
}

export function checkModules(embedded: boolean): Finding[] {
  const { ok, warn, fail } = findingsOf("modules");
  const names = Object.entries(NATIVE).filter(([name]) => name !== "onoff" || process.platform === "linux");
  const faults = names.flatMap(([name, feature]) => {
    try {
      require(name);
      return [];
    } catch (error) {
      return (name === "lmdb" && embedded ? fail : warn)(
        `${name} does not load (${messageOf(error).split("\n", 1)[0]}). Unavailable: ${feature}.`,
        "If you need that, install a compiler (apt install build-essential python3), " +
          "and run npm install --include=optional and npm rebuild.",
      );
    }
  });
  return faults.length > 0 ? faults : [ok(`The native modules load: ${names.map(([name]) => name).join(", ")}.`)];
}
