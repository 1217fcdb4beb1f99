import { createHash, randomUUID } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import type { ClientCapabilities, RequestId } from "@modelcontextprotocol/server";
import type { Calls } from "./calls.ts";
import { showsForms } from "./questions.ts";

const SESSION_ID = /^[\da-f-]{36}\.(forms|plain)$/;
/** How many calls of one session can share a request's id, and still be cancelled by it. */
const MAX_REUSES = 16;
/** A cancel travels apart from its call, and may overtake it. These are the pauses before it looks again. */
const CANCEL_PAUSES_MS = [0, 50, 200, 750];

/** An HTTP session of a revision before 2026-07-28. No node keeps anything for it: its id says all there is to know. */
export class Session {
  constructor(
    private readonly calls: Calls,
    private readonly id: string | null,
  ) {}

  static newId(capabilities: ClientCapabilities): string {
    return `${randomUUID()}.${showsForms(capabilities) ? "forms" : "plain"}`;
  }

  static isId(id: string): boolean {
    return SESSION_ID.test(id);
  }

  get showsForms(): boolean {
    return this.id?.endsWith(".forms") ?? false;
  }

  /**
   * A call's task id follows from its session and its request's id, so that a cancel finds it from any node. A client
   * that takes a session up again counts its requests anew, so one id can have several calls.
   */
  async #lookUp(requestId: RequestId): Promise<{ latest?: string; free?: string }> {
    let latest: string | undefined;
    for (let use = 0; this.id !== null && use < MAX_REUSES; use++) {
      const taskId = createHash("sha256")
        .update(JSON.stringify([this.id, requestId, use]))
        .digest("hex");
      if (!(await this.calls.isTaken(taskId))) return { latest, free: taskId };
      latest = taskId;
    }
    return {};
  }

  async newTaskId(requestId: RequestId): Promise<string | undefined> {
    return (await this.#lookUp(requestId)).free;
  }

  async cancel(requestId: RequestId): Promise<void> {
    for (const pauseMs of CANCEL_PAUSES_MS) {
      await delay(pauseMs);
      const { latest, free } = await this.#lookUp(requestId);
      if (latest !== undefined) return (await this.calls.find(latest))?.run.cancel();
      if (free === undefined) return;
    }
  }
}
