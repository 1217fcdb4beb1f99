// Boots the board once for the checks of guest/devices.mjs, and plays the meter at the far end of its serial port.
import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { boot } from "./qemu.mjs";

/** Modbus RTU: register 10 of unit 1 holds 0x0A0A. */
const [QUERY, REPLY] = ["0103000a0001a408", "0103020a0a3ee3"];

function answerQueries(socket) {
  let heard = "";
  socket.on("error", () => undefined);
  socket.on("data", (bytes) => (heard += bytes.toString("hex")).endsWith(QUERY) && socket.write(REPLY, "hex"));
}

/** Gives the problems that it found. */
export async function checkDevices(board, { only }, say) {
  const socket = join(board.folder, "meter.sock");
  const meter = createServer(answerQueries).listen(socket).unref();
  await once(meter, "listening");
  const more = ["-serial", `unix:${socket}`, "-serial", "null"];
  const problems = [];
  let [checks, isDone] = [0, false];
  for await (const { title, problem, done } of boot(board, { part: "devices", plan: { only }, more }).reports) {
    isDone ||= done;
    if (done) continue;
    checks++;
    say(`${problem ? "FAILED" : "ok    "} ${title}`);
    if (problem) problems.push(`${title}\n${problem}`);
  }
  meter.close();
  if (!isDone) problems.push("The board went off before its checks had ended.");
  else if (checks === 0) problems.push(`No check has "${only}" in its title.`);
  return problems;
}
