import { useRef, useState } from "preact/hooks";
import { hasCode, reachable } from "./client.ts";
import { messageOf } from "./format.ts";

export interface Action {
  busy: boolean;
  /** What the last work threw, and the same as a sentence. */
  thrown?: unknown;
  error?: string;
  /** Does nothing while earlier work is under way, so a double click counts once. */
  run: (work: () => Promise<void>) => void;
}

const BACK_AGAIN = "The server was out of reach, so this may not have been done. It is back now.";

export function useAction(): Action {
  const [{ busy, thrown }, setState] = useState<{ busy: boolean; thrown?: unknown }>({ busy: false });
  const underWay = useRef(false);
  const isBack = reachable.use() && hasCode(thrown, "UNREACHABLE");

  function end(thrown?: unknown) {
    underWay.current = false;
    setState({ busy: false, thrown });
  }
  function run(work: () => Promise<void>) {
    if (underWay.current) return;
    underWay.current = true;
    setState({ busy: true });
    work().then(() => end(), end);
  }
  return { busy, thrown, error: thrown === undefined ? undefined : isBack ? BACK_AGAIN : messageOf(thrown), run };
}
