// What a job of the `agent` workload is, for every system and for the model's server.
import { fork } from "node:child_process";
import { once } from "node:events";
import { increment } from "../work.mjs";

const TEXT_LENGTH = 2048;
const WORDS = `the order was packed on Monday and left our depot at 9:40 with 12 other parcels, but the carrier's van
broke down near the ring road, so it spent two nights in a yard. Your account shows invoice 4471 as paid, and a credit of
18.50 for the delay. We can send a replacement today or refund the item in full; tell us which you would like.`.split(
  /\s+/,
);

/** 2 kB of prose that differs for each seed, so that no system gains by having seen it. */
export function prose(seed) {
  let text = `${seed}:`;
  for (let index = seed.length; text.length < TEXT_LENGTH; index += 1 + (text.length % 3))
    text += ` ${WORDS[index % WORDS.length]}`;
  return text;
}

export const TOOL_CALLS = 2;
export const TOKENS = Array.from({ length: 200 }, (_, index) => ` ${WORDS[index % WORDS.length]}`);
export const REPLY = TOKENS.join("");

export const LOOK_UP = {
  name: "look_up",
  description: "Gives what is known of an order.",
  run: ({ order }) => (increment(0), prose(order)),
};

/** Starts the model's server in a process of its own. */
export async function startModel() {
  const child = fork(new URL("model.mjs", import.meta.url));
  const [url] = await once(child, "message");
  return { url, stop: () => child.disconnect() };
}
