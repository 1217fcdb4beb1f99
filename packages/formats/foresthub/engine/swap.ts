import { assign, createActor, type ErrorActorEvent, fromPromise, setup, toPromise } from "xstate";
import type { Workflow } from "#core";
import type { Troupe } from "#host";
import type { Run } from "#runtime";
import { programOf, Session, sessions } from "../run/index.ts";
import type { DeploymentDevices } from "./deployment-devices.ts";
import type { DeploymentFile, DeploymentRecord } from "./deployment-file.ts";

export interface Deployed {
  record: DeploymentRecord;
  workflow: Workflow;
  run: Run;
}

export interface Built {
  workflow: Workflow;
  /** A workflow that some other builder has made has none. */
  session: Session | undefined;
}

type SwapContext = Partial<Built> & { error?: unknown };

const types: { context?: SwapContext; events?: ErrorActorEvent; output?: SwapContext } = {};

const step = (work: (context: SwapContext) => Promise<unknown>) =>
  fromPromise<unknown, SwapContext>((actor) => work(actor.input));
const input = ({ context }: { context: SwapContext }) => context;

/**
 * Puts a new deployment in the old one's place, and gives its workflow, ready to start. If it throws, the old one runs
 * on: untouched if the new one failed a check, and reopened if a device failed as the new one opened it.
 */
export async function swap(
  { troupe, file, devices }: { troupe: Troupe; file: DeploymentFile; devices: DeploymentDevices },
  { old, record, build }: { old: Deployed | undefined; record: DeploymentRecord; build: () => Promise<Built> },
): Promise<Workflow> {
  const open = troupe.service(sessions);
  const restoreDevices = devices.withdraw();
  // One that has failed or was cancelled holds nothing, and its outputs must stay safe.
  const wasOpen = old !== undefined && open.holds(old.record.id);
  const discard = async (session: Session | undefined) => (await session?.close(false), restoreDevices());

  const machine = setup({
    types,
    actors: {
      build: fromPromise(build),
      check: step(async ({ session }) => session?.check({}, record.replaces)),
      switchOver: step(async ({ session }) => {
        await old?.run.pause();
        if (old) await open.stop(old.record.id);
        if (session) await open.pin(session, true);
        await file.write(record);
      }),
      refuse: step(({ session, error }) => discard(session).then(() => Promise.reject(error as Error))),
      rollBack: step(async ({ session, error }) => {
        await open.stop(record.id);
        await discard(session);
        const program = wasOpen && !open.holds(old.record.id) && programOf(old.workflow);
        if (program) await open.pin(new Session(old.record.id, program, open.services), false);
        await old?.run.resume();
        throw error;
      }),
    },
    actions: { keepError: assign({ error: ({ event }) => event.error }) },
  }).createMachine({
    context: {},
    initial: "building",
    states: {
      building: {
        invoke: {
          src: "build",
          onDone: { target: "checking", actions: assign(({ event }) => event.output) },
          onError: { target: "refusing", actions: "keepError" },
        },
      },
      checking: {
        invoke: { src: "check", input, onDone: "switching", onError: { target: "refusing", actions: "keepError" } },
      },
      switching: {
        invoke: { src: "switchOver", input, onDone: "done", onError: { target: "rollingBack", actions: "keepError" } },
      },
      // These two end the machine with the error that led to them.
      refusing: { invoke: { src: "refuse", input } },
      rollingBack: { invoke: { src: "rollBack", input } },
      done: { type: "final" },
    },
    output: ({ context }) => context,
  });
  return (await toPromise(createActor(machine).start())).workflow as Workflow;
}
