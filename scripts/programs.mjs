// Finds the programs that tests need, and installs a missing one where it may.
import { spawnSync } from "node:child_process";
import { accessSync, constants } from "node:fs";
import { delimiter, join } from "node:path";

/** Debian keeps servers off an ordinary user's PATH. */
const folders = () => [...(process.env.PATH ?? "").split(delimiter), "/usr/sbin"];

function find(name) {
  return folders()
    .map((folder) => join(folder, name))
    .find((path) => {
      try {
        accessSync(path, constants.X_OK);
        return true;
      } catch {
        return false;
      }
    });
}

function install(packages) {
  const env = { ...process.env, DEBIAN_FRONTEND: "noninteractive" };
  const apt = (...args) => spawnSync("apt-get", ["-o", "DPkg::Lock::Timeout=300", ...args], { env, stdio: "ignore" });
  const attempt = () => apt("install", "--yes", "--no-install-recommends", ...packages).status === 0;
  if (!attempt() && apt("update").status === 0) attempt();
}

function ensure(missing) {
  if (missing().length > 0 && process.getuid?.() === 0) install(missing());
  if (missing().length > 0)
    throw new Error(`The tests need more programs: sudo apt-get install ${missing().join(" ")}`);
}

/** The paths of programs whose Debian packages have the same names. */
export function ensurePrograms(...names) {
  ensure(() => names.filter((name) => !find(name)));
  return names.map(find);
}

export const ensureProgram = (name) => ensurePrograms(name)[0];

const isInstalled = (name) =>
  spawnSync("dpkg-query", ["--show", "--showformat=${db:Status-Status}", name], { encoding: "utf8" }).stdout ===
  "installed";

/** For Debian packages that hold no program of their own name. */
export function ensurePackages(...names) {
  ensure(() => names.filter((name) => !isInstalled(name)));
}
