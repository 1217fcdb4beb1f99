// Installs what the peers need, if it is missing. Installers write to standard error only.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";

export const isRoot = process.getuid?.() === 0;

const DEBIAN_POSTGRES = "/usr/lib/postgresql";
const PATH = process.env.PATH?.split(delimiter) ?? [];

function run(program, ...args) {
  const env = { ...process.env, DEBIAN_FRONTEND: "noninteractive" };
  execFileSync(program, args, { cwd: import.meta.dirname, env, stdio: ["ignore", 2, 2] });
}

export function installPeers() {
  const changedAt = (path) => statSync(join(import.meta.dirname, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  // SQLite is compiled for one version of Node.
  const mark = `node_modules/.installed-for-${process.versions.modules}`;
  if (changedAt(mark) >= changedAt("package-lock.json")) return;
  console.error("Installing the peers. SQLite may have to be compiled, which takes a few minutes.");
  run("npm", "ci");
  writeFileSync(join(import.meta.dirname, mark), "");
}

function installedPostgres() {
  const versions = existsSync(DEBIAN_POSTGRES) ? readdirSync(DEBIAN_POSTGRES).sort((a, b) => b - a) : [];
  return [...PATH, ...versions.map((version) => join(DEBIAN_POSTGRES, version, "bin"))].find(
    (folder) => existsSync(join(folder, "initdb")) && existsSync(join(folder, "postgres")),
  );
}

function installPostgres() {
  // Without this, the package creates and starts a server of its own.
  const setting = "/etc/postgresql-common/createcluster.d/troupe-bench.conf";
  mkdirSync(dirname(setting), { recursive: true });
  writeFileSync(setting, "create_main_cluster = false\n");
  try {
    run("apt-get", "update");
    run("apt-get", "install", "--yes", "--no-install-recommends", "postgresql");
  } finally {
    rmSync(setting);
  }
}

/** The folder of PostgreSQL's programs. */
export function findPostgres() {
  if (!installedPostgres() && isRoot && PATH.some((folder) => existsSync(join(folder, "apt-get")))) installPostgres();
  const folder = installedPostgres();
  if (folder) return folder;
  throw new Error(
    "DBOS needs PostgreSQL. Install it (`sudo apt-get install postgresql` or `brew install postgresql`) " +
      "and put initdb on the PATH, or choose other systems with --only.",
  );
}
