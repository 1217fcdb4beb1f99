// Makes the board's disks: a root that is only read, and empty ones for stores.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { dirname, join } from "node:path";
import { transformSync } from "esbuild";
import { TOOLS, withDebianPackages } from "../scripts/debian.mjs";
import { root as ROOT } from "../scripts/dist.mjs";
import { DEPLOY, makeSecrets } from "../scripts/nats-deployed.mjs";
import { findNatsServer } from "../scripts/nats-server.mjs";
import { ensurePackages } from "../scripts/programs.mjs";

const run = (program, ...args) => execFileSync(program, args, { cwd: ROOT, encoding: "utf8", stdio: "pipe" });
const linesOf = (text) => text.split("\n").filter(Boolean);

/** Each version of libgpiod's tools, with the libraries of the Debian release that has it. */
const GPIOD = {
  1: { release: "bookworm", packages: ["gpiod", "libgpiod2", "libc6"] },
  2: { release: "trixie", packages: ["gpiod", "libgpiod3", "libc6", "libedit2", "libtinfo6", "libbsd0", "libmd0"] },
};

function copy(from, to) {
  fs.mkdirSync(dirname(to), { recursive: true });
  run("cp", "--archive", "--dereference", "--no-target-directory", from, to);
}

function addProgram(stage, from, to) {
  copy(from, join(stage, to));
  for (const [library] of run("ldd", from).matchAll(/\/\S+/g)) copy(library, join(stage, library));
}

/** `/opt/gpiodN/bin` goes first on the PATH of whoever wants that version. */
function addGpiod(stage, version) {
  const { release, packages } = GPIOD[version];
  const kept = join(TOOLS, release, "gpiod");
  fs.mkdirSync(dirname(kept), { recursive: true });
  if (!fs.existsSync(kept)) withDebianPackages(release, packages, (root) => fs.renameSync(root, kept));
  const home = `/opt/gpiod${version}`;
  fs.cpSync(kept, join(stage, home, "root"), { recursive: true, verbatimSymlinks: true });
  const libraries = ["lib", "usr/lib"].map((folder) => `${home}/root/${folder}/x86_64-linux-gnu`);
  const loader = libraries.map((each) => `${each}/ld-linux-x86-64.so.2`).find((path) => fs.existsSync(stage + path));
  fs.mkdirSync(join(stage, home, "bin"));
  for (const tool of fs.readdirSync(join(kept, "usr/bin"))) {
    const script = `#!/bin/sh\nexec ${loader} --library-path ${libraries.join(":")} ${home}/root/usr/bin/${tool} "$@"\n`;
    fs.writeFileSync(join(stage, home, "bin", tool), script, { mode: 0o755 });
  }
}

/** This checkout's build and what it depends on, laid out as npm installs them. */
function addTroupe(app) {
  for (const name of ["package.json", "dist"]) copy(join(ROOT, name), join(app, "node_modules/troupe", name));
  const { packages } = JSON.parse(fs.readFileSync(join(ROOT, "package-lock.json"), "utf8"));
  for (const [path, { dev }] of Object.entries(packages)) {
    const isTopLevel = path.split("node_modules/").length === 2;
    if (isTopLevel && !dev && fs.existsSync(join(ROOT, path))) copy(join(ROOT, path), join(app, path));
  }
  if (!fs.existsSync(join(app, "node_modules/onoff"))) throw new Error("The board needs onoff, which npm ci left out.");
}

/** The manual's I²C driver, so that what is tested is what users copy. */
function manualsDriver() {
  const blocks = fs.readFileSync(join(ROOT, "docs/devices.md"), "utf8").matchAll(/^```ts\n(.*?)^```/gms);
  const [, code] = [...blocks].find(([, each]) => each.includes('kind: "tmp102"'));
  return transformSync(code, { loader: "ts" }).code;
}

export function makeRootDisk(folder, kernel) {
  ensurePackages("busybox-static", "dash", "e2fsprogs", "openssl");
  const stage = join(folder, "root");
  for (const name of ["proc", "sys", "dev", "tmp", "data/embedded", "data/leaf", "bin", "etc"])
    fs.mkdirSync(join(stage, name), { recursive: true });
  copy("/bin/busybox", join(stage, "bin/busybox"));
  // As on Debian, the shell that guards the outputs is dash.
  addProgram(stage, "/bin/dash", "bin/sh");
  for (const name of linesOf(run("/bin/busybox", "--list")))
    if (!fs.existsSync(join(stage, "bin", name))) fs.symlinkSync("busybox", join(stage, "bin", name));
  addProgram(stage, process.execPath, "bin/node");
  const natsServer = run("sh", "-c", 'command -v "$0"', findNatsServer()).trim();
  addProgram(stage, natsServer, "bin/nats-server");
  for (const version of Object.keys(GPIOD)) addGpiod(stage, version);
  copy(join(kernel, "i2c-stub.ko"), join(stage, "lib/i2c-stub.ko"));

  copy(join(DEPLOY, "nats"), join(stage, "etc/troupe/nats"));
  copy(makeSecrets(join(folder, "secrets")).NATS_TLS_CA, join(stage, "etc/troupe/ca.pem"));
  copy(join(ROOT, "board/guest"), join(stage, "app"));
  fs.writeFileSync(join(stage, "app/tmp102.mjs"), manualsDriver());
  addTroupe(join(stage, "app"));

  const megabytes = Number.parseInt(run("du", "--summarize", "--block-size=1M", stage)) + 100;
  const disk = join(folder, "root.img");
  run("/sbin/mkfs.ext4", "-q", "-O", "^has_journal", "-i", "8192", "-d", stage, disk, `${megabytes}M`);
  fs.rmSync(stage, { recursive: true });
  return disk;
}

/** Ext4 with its defaults. Its tables are written now, or else each boot would spend time on them. */
export function makeDataDisk(folder, name) {
  const disk = join(folder, `${name}.img`);
  run("/sbin/mkfs.ext4", "-q", "-T", "default", "-E", "lazy_itable_init=0,lazy_journal_init=0", disk, "1G");
  return disk;
}
