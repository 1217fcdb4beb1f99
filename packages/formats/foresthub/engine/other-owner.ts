import type { Troupe } from "#host";
import type { DeploymentRecord } from "./deployment-file.ts";

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** The process of another live node that keeps its deployment in the same file. */
export async function otherOwnerOf(troupe: Troupe, record: DeploymentRecord | undefined): Promise<number | undefined> {
  const { pid = process.pid } = record ?? {};
  const lives = pid !== process.pid && isAlive(pid) && (await troupe.nodes()).some((node) => node.pid === pid);
  return lives ? pid : undefined;
}
