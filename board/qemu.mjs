// Boots the board in QEMU, and reads what its programs report on the console.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";

/** Only a board that hangs meets this limit. Its programs have limits of their own, by its own clock. */
const SILENT_MS = 15 * 60_000;
const SECTOR = 512;

/**
 * Runs `guest/init` with `part`, whose program finds `plan` on a disk of its own. `reports` gives each object that the
 * program reports, until the board is off. All that the console shows goes to `console.log` in the folder.
 */
export function boot({ kernel, rootDisk, folder }, { part, plan = {}, disks = [], more = [] }) {
  const planDisk = join(folder, "plan.img");
  const text = JSON.stringify(plan);
  // A disk holds whole sectors, and JSON may end in blanks.
  writeFileSync(planDisk, text + " ".repeat(SECTOR - (Buffer.byteLength(text) % SECTOR)));
  const drive = (file, mode) => ["-drive", `file=${file},format=raw,if=virtio,${mode}`];
  const args = [
    ...["-accel", "tcg", "-cpu", "Nehalem", "-m", "512", "-nodefaults", "-nic", "none", "-display", "none"],
    // The board's clock counts its instructions, at 4 ns each, so that a busy host does not make it miss time limits.
    ...["-icount", "shift=2", "-no-reboot", "-serial", "stdio", "-kernel", join(kernel, "vmlinux")],
    ...["-append", `root=/dev/vda ro console=ttyS0 quiet panic=-1 init=/app/init -- ${part}`],
    ...[rootDisk, planDisk].flatMap((file) => drive(file, "readonly=on")),
    // The host's own power is not cut, so it need not sync.
    ...disks.flatMap((file) => drive(file, "cache=unsafe")),
    ...more,
  ];
  const qemu = spawn("qemu-system-x86_64", args, { stdio: ["ignore", "pipe", "inherit"] });
  const closed = once(qemu, "close");
  /** The board's memory goes with the process, and so does all that it has not yet written to its disks. */
  const cutPower = () => void qemu.kill("SIGKILL");
  process.on("exit", cutPower);

  async function* reports() {
    let isSilent = false;
    const watch = setTimeout(() => ((isSilent = true), cutPower()), SILENT_MS);
    try {
      for await (const line of createInterface({ input: qemu.stdout })) {
        appendFileSync(join(folder, "console.log"), `${line}\n`);
        // A line that the cut has broken off lacks its last mark.
        const [, json] = /@@(\{.*\})@@/.exec(line) ?? [];
        if (json) (watch.refresh(), yield JSON.parse(json));
      }
      if (isSilent) throw new Error(`The board reported nothing for ${SILENT_MS / 60_000} minutes.`);
    } finally {
      clearTimeout(watch);
      cutPower();
      await closed;
      process.off("exit", cutPower);
    }
  }
  return { reports: reports(), cutPower };
}
