import { isatty } from "node:tty";
import { promisify } from "node:util";
import { messageOf } from "#core";
import { atMost } from "#io";
import type { Port, Request } from "../driver.ts";

const DEFAULT_BAUD = 115_200;
const SPARE_MS = 10_000;
const CHECK_MS = 1000;

export async function openSerial({ entry, events }: Request<"serial", Uint8Array>): Promise<Port> {
  const { SerialPort } = await import("serialport").catch((error: unknown) => {
    throw new Error(`The optional package serialport does not load: ${messageOf(error)}`);
  });
  const baudRate = entry.baud || DEFAULT_BAUD;
  const format = { dataBits: entry.dataBits ?? 8, parity: entry.parity ?? "none", stopBits: entry.stopBits ?? 1 };
  const startBits = 1;
  const byteMs = ((startBits + format.dataBits + Number(format.parity !== "none") + format.stopBits) * 1000) / baudRate;
  const port = new SerialPort({ path: entry.device, baudRate, ...format, autoOpen: false });
  await promisify(port.open.bind(port))();
  port.on("data", (bytes: Buffer) => events.data(bytes));
  port.on("error", (error) => events.lost(error));
  port.on("close", (error?: Error | null) => events.lost(error ?? "The port was closed."));
  // If the device goes away between two reads, serialport reads nothing for ever and tells nobody.
  const check = setInterval(() => {
    const fd = port.port?.fd;
    if (process.platform !== "win32" && typeof fd === "number" && !isatty(fd)) events.lost("The port has hung up.");
  }, CHECK_MS).unref();

  /** A port that has just been lost, or whose other end never reads, would keep a write for ever. */
  async function write(data: Uint8Array) {
    if (!port.isOpen) throw new Error("The port is closed.");
    const bytes = Buffer.from(data);
    const limitMs = SPARE_MS + bytes.length * byteMs;
    const writing = promisify<Buffer, void>(port.write.bind(port))(bytes).then(() => true);
    if (!(await atMost(limitMs, writing))) throw new Error("The port takes no more data.");
  }

  async function close() {
    clearInterval(check);
    if (port.isOpen) await promisify(port.close.bind(port))();
  }
  return { write, close, byteMs };
}
