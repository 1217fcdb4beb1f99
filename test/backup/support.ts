import { join } from "node:path";
import { expect } from "vitest";
import { BACKENDS, temporaryFolder } from "../support/stores.ts";

export const DIRECTIONS = BACKENDS.flatMap((from) => BACKENDS.map((to) => [from, to] as const));

export const newFile = () => join(temporaryFolder(), "store.backup");

export const failure = (code, message = /./) => ({ code, message: expect.stringMatching(message) });
