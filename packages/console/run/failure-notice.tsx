import type { Failure } from "#server/shapes";
import { Notice } from "../parts/page.tsx";
import { withCauses } from "./failure.ts";

const Stack = ({ error }: { error: Failure }) =>
  error.stack ? (
    <details>
      <summary>Stack</summary>
      <pre>{error.stack}</pre>
    </details>
  ) : null;

/** `brief` leaves out the stack and the causes, for a page that shows them elsewhere. */
export function FailureNotice({ error, brief }: { error: Failure; brief?: boolean }) {
  const causes = brief ? [] : withCauses(error.cause);
  return (
    <Notice tone="failed">
      <strong>{error.code}</strong>
      {error.executor !== undefined && ` in ${error.executor}`}
      <p class="text">{error.message}</p>
      {!brief && <Stack error={error} />}
      {causes.length > 0 && (
        <ol class="causes" aria-label="Causes">
          {causes.map((cause, index) => (
            <li key={index}>
              <p class="text">
                <span class="muted">Caused by </span>
                {cause.code !== error.code && <strong>{cause.code} </strong>}
                {cause.message}
              </p>
              <Stack error={cause} />
            </li>
          ))}
        </ol>
      )}
    </Notice>
  );
}
