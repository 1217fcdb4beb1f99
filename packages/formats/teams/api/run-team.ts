import { checkOptions, type OptionRules, TroupeError, type Workflow } from "#core";
import { type Host, permissionsOption, type LoadOptions, openForRun, type OpenOptions, workOnlyFor } from "#host";
import type { Provider } from "#models";
import { checkInput, type Run } from "#runtime";
import type { TeamLoadOptions, TeamSettings } from "../extension.ts";
import { sourceOfTeam } from "../read/format.ts";
import { resolveInput, STEP_EVENT, type StepChange } from "../run/index.ts";
import { type Costs, pricesOf } from "./costs.ts";
import { type TeamRun, type TeamStepEvent, toStepEvent, toTeamRun, unsentEvents } from "./record.ts";
import { type AgentSources, teamFrom, type TeamSource } from "./sources.ts";

/** Any other option is `open`'s. Without `data` or `nats`, nothing outlives the call. */
export interface RunTeamOptions
  extends Omit<OpenOptions, "provider">, TeamSettings, TeamLoadOptions, Pick<LoadOptions, "onWarning"> {
  agents?: AgentSources;
  input?: Readonly<Record<string, unknown>> | string;
  /** Answers every call: a name, or a provider. Default: `auto`, which goes by each model's name. */
  provider?: string | Provider;
  noMcp?: boolean;
  /** Prices for a million tokens, by the start of a model's name; or a function. They come before Troupe's own. */
  costs?: Costs;
  /** Hears each step event, in order. What it throws cancels the run, and is thrown by `runTeam`. */
  onEvent?: (event: TeamStepEvent) => unknown;
  /** Cancels the run. */
  signal?: AbortSignal;
  /** With `data` or `nats`, the same id again resumes that run. */
  id?: string;
}

const OPTIONS: OptionRules<Omit<RunTeamOptions, Exclude<keyof (OpenOptions & TeamSettings), "provider">>> = {
  agents: "any",
  input: "any",
  noMcp: "boolean",
  costs: ["object", "function"],
  onEvent: "function",
  signal: "object",
  id: "string",
  team: "string",
  onWarning: "function",
  provider: ["string", "object"],
};

const GIVEN_PROVIDER = "given";

function providerSettings(provider: RunTeamOptions["provider"]): OpenOptions {
  if (typeof provider === "string") return provider === "auto" ? {} : { provider };
  return provider ? { provider: GIVEN_PROVIDER, providers: { [GIVEN_PROVIDER]: provider } } : {};
}

async function forwardEvents(run: Run, { onEvent, signal }: RunTeamOptions): Promise<void> {
  // A run that has just ended cannot be cancelled, and need not be.
  const cancel = () => run.cancel().catch(() => undefined);
  const onAbort = () => void cancel();
  signal?.addEventListener("abort", onAbort);
  try {
    if (signal?.aborted) await cancel();
    for await (const { type, name, data } of run.events()) {
      if (type === "custom" && name === STEP_EVENT) await onEvent?.(toStepEvent(data as StepChange));
    }
  } catch (error) {
    await cancel();
    throw error;
  } finally {
    signal?.removeEventListener("abort", onAbort);
  }
}

export async function runTeam(host: Host, source: TeamSource, options: RunTeamOptions = {}): Promise<TeamRun> {
  checkOptions("runTeam()", options, { ...host.openOptions, ...OPTIONS });
  const { agents, input, provider, noMcp, costs, onEvent, signal, id, team, onWarning, ...settings } = options;
  const workflow = (await teamFrom(host, source, agents, { team, onWarning })) as Workflow<unknown>;
  const { plan, document } = sourceOfTeam(workflow) ?? {};
  if (!plan)
    throw new TroupeError("INVALID_ARGUMENT", "runTeam takes a team. Start any other workflow with troupe.start.");
  await checkInput(workflow, input);
  const resolved = resolveInput(plan, input);

  const troupe = await openForRun(
    host,
    {
      ...(settings.nats === undefined && { data: ":memory:" }),
      triggers: false,
      ...settings,
      ...providerSettings(provider),
      ...(costs && { prices: pricesOf(costs) }),
    },
    id,
  );
  try {
    const named = typeof provider === "string" && provider !== "auto" && { provider };
    const run = await troupe.start(workflow, input, {
      id,
      detach: signal?.aborted,
      options: { ...named, ...(noMcp && { mcp: false }), ...permissionsOption(settings) },
    });
    workOnlyFor(troupe, run.id);
    if (settings.nats !== undefined && !signal?.aborted) await troupe.host(workflow);
    await forwardEvents(run, { onEvent, signal });
    const [result, steps] = [await run.result(), plan.steps.map(({ name }) => name)];
    for (const event of unsentEvents(result)) await onEvent?.(event);
    return toTeamRun(result, { document, steps, input: "value" in resolved ? resolved.value : {} });
  } finally {
    await troupe.close({ graceMs: 0 });
  }
}
