import { access } from "node:fs/promises";
import { createServer } from "node:net";
import { digest } from "#core";
import type { Board } from "../driver.ts";
import type { DeviceEntries, DeviceGroup, GpioChip } from "../manifest.ts";
import type { Bias } from "../specs.ts";
import { openCamera, probeCamera } from "./camera.ts";
import { openAdc, openDac } from "./iio.ts";
import * as libgpiod from "./libgpiod.ts";
import * as onoff from "./onoff.ts";
import { openPwm } from "./pwm.ts";
import { openSerial } from "./serial.ts";

async function mustExist(path: string): Promise<void> {
  await access(path).catch(() => Promise.reject(new Error(`${path} does not exist.`)));
}

/** sysfs can set no pull, and newer kernels lack it altogether. */
async function gpioDriver({ chip, driver }: GpioChip, bias?: Bias): Promise<typeof onoff | typeof libgpiod> {
  const pulls = bias === "pullup" || bias === "pulldown";
  if (driver === "onoff" && pulls) throw new Error("onoff cannot set a bias: use the libgpiod driver.");
  if (driver) return { onoff, libgpiod }[driver];
  return !pulls && (await onoff.isUsable(chip)) ? onoff : libgpiod;
}

const PROBES: { [Group in DeviceGroup]: (entry: DeviceEntries[Group]) => Promise<void> } = {
  gpios: async (entry) => (await gpioDriver(entry)).probe(entry.chip),
  adcs: ({ device }) => mustExist(device),
  dacs: ({ device }) => mustExist(device),
  pwms: ({ chip }) => mustExist(chip),
  serials: ({ device }) => mustExist(device),
  cameras: probeCamera,
  // Only its driver can tell, which it does when an actor claims the device.
  custom: async () => undefined,
};

/** An abstract socket, which the kernel frees the moment that its process dies. Other systems have none. */
async function lock(group: DeviceGroup, address: string): ReturnType<Board["lock"]> {
  // Without sysfs, the kernel itself gives a GPIO line to one process. A camera can be shared.
  const tree = group === "gpios" ? onoff.treeIdentity() : "";
  if (process.platform !== "linux" || tree === undefined || group === "cameras") return async () => undefined;
  const server = createServer((socket) => socket.destroy()).unref();
  return new Promise((resolve, reject) => {
    server.on("error", (error: NodeJS.ErrnoException) =>
      error.code === "EADDRINUSE" ? resolve(undefined) : reject(error),
    );
    server.listen(`\0troupe-line-${digest(tree + address)}`, () =>
      resolve(() => new Promise((done) => server.close(() => done()))),
    );
  });
}

export const linux: Board = {
  probe: (group, entry) => PROBES[group](entry),
  lock,
  gpioIn: async (request) => (await gpioDriver(request.entry, request.spec.bias)).openInput(request),
  gpioOut: async (request, first) => (await gpioDriver(request.entry)).openOutput(request, first),
  adc: openAdc,
  dac: openDac,
  pwm: openPwm,
  serial: openSerial,
  camera: openCamera,
  custom: ({ spec, events }, settings) => spec.driver.open(settings, events),
};
