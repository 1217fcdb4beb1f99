// Builds the board's kernel, since Debian's own lack gpio-sim, and keeps it in .tools/.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { copyFileSync, existsSync, mkdirSync, readFileSync, renameSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { TOOLS, withDebianPackages } from "../scripts/debian.mjs";
import { ensurePackages } from "../scripts/programs.mjs";

const SOURCE = "linux-source-6.12";

/** What is added to `make tinyconfig`. */
const BUILT_IN = [
  // To boot without unpacking, and to talk over serial lines
  "64BIT HYPERVISOR_GUEST PVH PRINTK TTY SERIAL_8250 SERIAL_8250_CONSOLE MODULES",
  // What Node.js, LMDB and nats-server ask of a kernel
  "BINFMT_ELF BINFMT_SCRIPT MULTIUSER FUTEX EPOLL EVENTFD SIGNALFD TIMERFD SHMEM TMPFS AIO ADVISE_SYSCALLS MEMBARRIER",
  "POSIX_TIMERS FILE_LOCKING SYSVIPC INOTIFY_USER HIGH_RES_TIMERS NO_HZ_IDLE PROC_FS SYSFS NET UNIX INET",
  // Disks
  "DEVTMPFS DEVTMPFS_MOUNT BLOCK BLK_DEV PCI VIRTIO_MENU VIRTIO_PCI VIRTIO_BLK EXT4_FS",
  // Devices
  "GPIOLIB GPIO_CDEV GPIO_CDEV_V1 GPIO_SYSFS GPIO_SIM CONFIGFS_FS IIO IIO_CONFIGFS IIO_SW_DEVICE IIO_SIMPLE_DUMMY",
  "I2C I2C_CHARDEV WATCHDOG SOFT_WATCHDOG",
].flatMap((line) => line.split(" "));

/** The simulated I²C chip can only be a module. */
const SETTINGS = [...BUILT_IN.map((name) => `CONFIG_${name}=y`), "CONFIG_I2C_STUB=m"];

function build(root, destination) {
  const tree = join(root, SOURCE);
  const run = (program, ...args) => execFileSync(program, args, { cwd: tree, stdio: "pipe", maxBuffer: Infinity });
  execFileSync("tar", ["-xf", `usr/src/${SOURCE}.tar.xz`], { cwd: root });
  run("make", "tinyconfig");
  run("scripts/config", ...SETTINGS.flatMap((setting) => ["--set-val", ...setting.split("=")]));
  run("make", "olddefconfig");
  const chosen = readFileSync(join(tree, ".config"), "utf8").split("\n");
  const dropped = SETTINGS.filter((setting) => !chosen.includes(setting));
  if (dropped.length > 0) throw new Error(`${SOURCE} did not take these settings: ${dropped.join(" ")}`);
  run("make", `-j${availableParallelism()}`, "vmlinux", "modules");

  const built = join(root, "built");
  mkdirSync(built);
  copyFileSync(join(tree, "vmlinux"), join(built, "vmlinux"));
  copyFileSync(join(tree, "drivers/i2c/i2c-stub.ko"), join(built, "i2c-stub.ko"));
  renameSync(built, destination);
}

/** The folder that holds `vmlinux` and `i2c-stub.ko`. Its name changes with the settings, so a stale one is never used. */
export function ensureKernel(say) {
  const digest = createHash("sha256")
    .update([SOURCE, ...SETTINGS].join())
    .digest("hex");
  const folder = join(TOOLS, `kernel-${digest.slice(0, 12)}`);
  if (existsSync(folder)) return folder;
  ensurePackages("gcc", "libc6-dev", "make", "flex", "bison", "bc", "libelf-dev", "xz-utils");
  say(`Building a kernel from ${SOURCE}, once. That takes about five minutes on two cores.`);
  withDebianPackages("trixie", [SOURCE], (root) => build(root, folder));
  return folder;
}
