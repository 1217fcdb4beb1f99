import { digest } from "../names.ts";
import { pack } from "../values/codec.ts";
import { isPlain } from "../values/plain.ts";
import { currentStep } from "./step-scope.ts";

/** What a built-in actor stores with a step for `run.inspect`, whether the step succeeds or fails. No handler gets it back. */

/** More than any model takes. A request stays in its run's state, where one past this would be a burden. */
const LARGEST_REQUEST = 16 * 2 ** 20;
const REFERENCE = "troupe.reference";

/** Gives a function that sets what the calling step has sent. It may be called from any context. */
export function requestKeeper(): (request: object) => void {
  const step = currentStep();
  return (request) => {
    const bytes = pack(request, "request");
    if (step) step.request = bytes.length <= LARGEST_REQUEST ? [bytes] : undefined;
  };
}

/** Sets the arguments of the calling step's tool. */
export function keepArguments(args: unknown): void {
  const step = currentStep();
  if (step) step.args = pack(args, "arguments");
}

export interface Reference {
  digest: string;
  length: number;
}

/** Stands in a request for a file's content, which the run has among its messages, results or state. */
export const referenceTo = (content: string | Uint8Array): object => ({
  [REFERENCE]: { digest: digest(content), length: content.length } satisfies Reference,
});

export const referenceIn = (value: unknown): Reference | undefined =>
  isPlain(value) ? (value[REFERENCE] as Reference | undefined) : undefined;
