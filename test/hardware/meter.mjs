import { executor, serialRequest, workflow } from "troupe";

/** Adds Modbus RTU's checksum. */
export function framed(...bytes) {
  let crc = 0xffff;
  for (const byte of bytes) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = crc & 1 ? (crc >> 1) ^ 0xa001 : crc >> 1;
  }
  return Uint8Array.of(...bytes, crc & 0xff, crc >> 8);
}

/** Asks unit 1 for one holding register. */
export const query = (register) => framed(1, 3, 0, register, 0, 1);

/** An exception has five bytes, and any other reply gives its count. */
export const MODBUS = { length: (reply) => (reply[1] & 0x80 ? 5 : reply[2] + 5) };

const ask = serialRequest({ id: "ask", device: "meter", frame: MODBUS, replyMs: Number(process.env.REPLY_MS ?? 1000) });

const poll = executor({
  id: "poll",
  uses: [ask],
  async execute(registers, ctx) {
    const values = [];
    for (const register of registers) values.push((await ctx.call(ask, query(register)))[4]);
    return values;
  },
});

export default workflow("meter").start(poll).build();
