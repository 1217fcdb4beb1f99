import { loadDevices } from "troupe";
import { expect, test } from "vitest";
import { manifestFile } from "../hardware/support.ts";

test.each([
  ['{\n\u00A0\u00A0"serials": { "a": { "device": "/dev/a" } }\n}', ":2:1: This is a non-breaking space."],
  ['{ "serials": { "a": { "device":\u00A0"/dev/a" } } }', "This is a non-breaking space."],
  ["serials:\n\u00A0\u00A0a: { device: /dev/a }\n", ":2:1: This is a non-breaking space."],
  ["serials:\n  a:\n    device:\u00A0/dev/a\n", ":3:12: This is a non-breaking space."],
  ['serials: { a: { device: /dev/a, baud: "9600" } }', '"9600" is text: remove the quotes.'],
])("the manifest %j is refused with its cause", (text, problem) =>
  expect(loadDevices(manifestFile(text, "devices.yaml"))).rejects.toThrow(problem),
);
