// Takes packages of any Debian release from the machine's own mirror, without touching the system's package lists.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

/** Where fetched and built programs are kept. Git ignores it. */
export const TOOLS = fileURLToPath(new URL("../.tools", import.meta.url));

/** Unpacks the packages, without what they depend on, into a folder that lasts until `use` returns. */
export function withDebianPackages(release, packages, use) {
  mkdirSync(TOOLS, { recursive: true });
  const work = mkdtempSync(join(TOOLS, "apt-"));
  const run = (program, ...args) => execFileSync(program, args, { cwd: work, encoding: "utf8", stdio: "pipe" });
  try {
    const targets = run("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)");
    const mirror = targets.split("\n").find((address) => /\/debian\/?$/.test(address));
    if (!mirror) throw new Error("apt knows no Debian mirror");
    for (const folder of ["parts", "lists/partial", "cache/archives/partial"]) {
      mkdirSync(join(work, folder), { recursive: true });
    }
    const keyring = "/usr/share/keyrings/debian-archive-keyring.gpg";
    writeFileSync(join(work, "sources.list"), `deb [signed-by=${keyring}] ${mirror} ${release} main\n`);
    const options = Object.entries({
      "Dir::Etc::SourceList": "sources.list",
      "Dir::Etc::SourceParts": "parts",
      "Dir::State::Lists": "lists",
      "Dir::Cache": "cache",
    }).flatMap(([name, path]) => ["-o", `${name}=${join(work, path)}`]);
    run("apt-get", ...options, "update");
    run("apt-get", ...options, "download", ...packages);
    for (const archive of readdirSync(work).filter((name) => name.endsWith(".deb"))) run("dpkg", "-x", archive, "root");
    return use(join(work, "root"));
  } finally {
    rmSync(work, { recursive: true, force: true });
  }
}
