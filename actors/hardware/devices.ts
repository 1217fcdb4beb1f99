import { isDeepStrictEqual } from "node:util";
import { messageOf, quote, runWatcher, service, type Services, storage, TroupeError } from "#core";
import type { LineValue } from "./activity.ts";
import { absenceOf, addressOf, type Claim, claimProblems, conflictOf } from "./claims.ts";
import { RemoteAccess } from "./remote-access.ts";
import type { Board, Request } from "./driver.ts";
import { SimulatedBoard } from "./drivers/simulated.ts";
import { Guard } from "./guard.ts";
import { type Lines, makeLine, type ManagedLine } from "./lines.ts";
import { type DeviceManifest, type DeviceName, devicesIn, entryOf, manifestProblems, merge, only } from "./manifest.ts";
import type { OutputMemory } from "./output-memory.ts";
import { GROUP_OF, type LineKind, type LineSpec, nameOf, specProblems } from "./specs.ts";
import { type DevicesStatus, type LineChange, type LineStatus, Monitor } from "./status.ts";

export interface DeviceSettings {
  simulate?: boolean;
  /** Stays the same when the node starts again: what its outputs remember is kept under it. */
  identity?: string;
  /** The names that the node announces. Those of its devices are added. */
  announced?: string[];
  onChange?: (change: LineChange) => void;
}

interface Holding {
  claim: Claim;
  status: LineStatus;
  memory: OutputMemory;
  opened: Promise<{ line: ManagedLine; unlock: () => Promise<void> }>;
  /** Set once its last owner has let go. */
  closed?: Promise<void>;
}

/** Stands in for the entry of a device that a simulation makes up. */
const MADE_UP = {};

/** The devices of one node, and who holds their lines. */
export class Devices {
  readonly monitor: Monitor;
  readonly #simulation: SimulatedBoard | undefined;
  readonly #remoteAccess: RemoteAccess | undefined;
  readonly #guard: Guard;
  readonly #holdings = new Map<string, Holding>();
  #manifest: DeviceManifest = {};
  #closed = false;

  constructor(
    private readonly settings: DeviceSettings,
    private readonly services: Services,
  ) {
    this.monitor = new Monitor(services.logger, settings.onChange);
    this.#guard = new Guard(services.logger);
    this.#simulation = settings.simulate ? new SimulatedBoard() : undefined;
    this.#remoteAccess = settings.announced && new RemoteAccess(this, services.get(storage));
  }

  get manifest(): Readonly<DeviceManifest> {
    return this.#manifest;
  }

  get simulated(): boolean {
    return this.#simulation !== undefined;
  }

  /** A simulation with no manifest has whatever device it is asked for. */
  get makesUp(): boolean {
    const isMadeUp = ({ group, name }: DeviceName) => entryOf(this.#manifest, group, name) === MADE_UP;
    return this.simulated && devicesIn(this.#manifest).every(isMadeUp);
  }

  /** Whether actors that need this device can run here. */
  owns(device: string): boolean {
    return this.makesUp || devicesIn(this.#manifest).some(({ name }) => name === device);
  }

  holds(owner: string): boolean {
    return [...this.#holdings.values()].some(({ status }) => status.owners.includes(owner));
  }

  announce(device: string): void {
    const { announced } = this.settings;
    if (announced && !announced.includes(device)) announced.push(device);
  }

  /**
   * Checks that each device is there, and announces them. If one is not, none is added. It changes no pin. Gives those
   * that are new here.
   */
  async add(manifest: DeviceManifest): Promise<DeviceManifest> {
    const problems = manifestProblems(manifest).filter(({ warning }) => !warning);
    if (problems.length > 0) throw new TroupeError("INVALID_ARGUMENT", problems.map((each) => each.message).join("\n"));
    const board = await this.#board();
    const faults: string[] = [];
    for (const { group, name } of devicesIn(manifest)) {
      const [entry, known = MADE_UP] = [manifest, this.#manifest].map((each) => entryOf(each, group, name));
      if (!entry || isDeepStrictEqual(entry, known)) continue;
      if (known !== MADE_UP) faults.push(`This node already has another ${group}.${name}.`);
      else await board.probe(group, entry).catch((error) => faults.push(`${group}.${name}: ${messageOf(error)}`));
    }
    if (faults.length > 0) {
      const hint = "To work without the hardware, give --simulate.";
      throw new TroupeError("DEVICE_UNAVAILABLE", ["Cannot open the devices.", ...faults, hint].join("\n"));
    }
    const added = only(manifest, ({ group, name }) => (entryOf(this.#manifest, group, name) ?? MADE_UP) === MADE_UP);
    this.#adopt(manifest);
    return added;
  }

  /** Takes these devices off the manifest, until the returned function is called. Their open lines work on. */
  withdraw(manifest: DeviceManifest): () => void {
    this.#manifest = only(this.#manifest, ({ group, name }) => !entryOf(manifest, group, name));
    this.monitor.touch();
    return () => this.#adopt(manifest);
  }

  /** All that would make these claims fail, once the owners in `leaving` have let go. It changes nothing. */
  problems(claims: Claim[], leaving: (owner: string) => boolean = () => false): string[] {
    const held = [...this.#holdings.values()].flatMap(({ claim, status }) =>
      status.owners.filter((owner) => !leaving(owner)).map((owner) => ({ ...claim, owner })),
    );
    const manifest = this.makesUp ? claims.map(madeUp).reduce(merge, this.#manifest) : this.#manifest;
    return claimProblems(manifest, claims, held);
  }

  /**
   * Opens a line for this owner, until `release`. An owner that asks again gets the same line, untouched. With `fresh`,
   * an output that is opened now restores nothing.
   */
  async claim<Kind extends LineKind>(
    wanted: { kind: Kind } & LineSpec<Kind>,
    owner: string,
    { fresh = false } = {},
  ): Promise<Lines[Kind]> {
    const claim = { spec: wanted as LineSpec, owner };
    if (this.#closed) throw new TroupeError("CLOSED", "This node's devices are closed.");
    const [problem] = specProblems(claim.spec);
    if (problem) throw new TroupeError("INVALID_ARGUMENT", `${quote(owner)}: ${problem}.`);
    if (this.makesUp && absenceOf(this.#manifest, claim)) this.#adopt(madeUp(claim));
    const absence = absenceOf(this.#manifest, claim);
    if (absence) throw new TroupeError("UNKNOWN_DEVICE", absence);

    const address = addressOf(this.#manifest, claim.spec);
    const holding = this.#holdings.get(address) ?? this.#hold(address, claim, fresh);
    if (holding.closed) return holding.closed.then(() => this.claim(wanted, owner, { fresh }));
    const { owners } = holding.status;
    if (holding.claim.spec !== claim.spec || !owners.includes(owner)) {
      const conflict = conflictOf({ spec: holding.claim.spec, owner: owners[0] ?? owner }, claim);
      if (conflict) throw new TroupeError("DEVICE_BUSY", conflict);
    }
    if (!owners.includes(owner)) {
      owners.push(owner);
      this.monitor.touch();
    }
    const line: unknown = (await holding.opened).line;
    return line as Lines[Kind];
  }

  /** Erases the commands that this owner's outputs would restore. */
  async forget(owner: string): Promise<void> {
    for (const { claim, status, memory } of this.#holdings.values()) {
      const restores = "restart" in claim.spec && claim.spec.restart === "restore";
      if (restores && status.owners.includes(owner)) await memory.save(undefined);
    }
  }

  /** Lets go of an owner's lines, whose outputs go safe. With `forget`, the next owner restores nothing. */
  async release(owner: string, { forget = false } = {}): Promise<void> {
    const releases = [...this.#holdings].map(async ([address, holding]) => {
      const { status } = holding;
      status.owners = status.owners.filter((each) => each !== owner);
      if (status.owners.length === 0) await this.#free(address, holding, forget);
    });
    await Promise.all(releases);
    this.monitor.touch();
  }

  /** Sets a simulated input, such as `header:4`. Text for a serial port arrives as a line, and bytes answer each write. */
  set(name: string, value: unknown): LineValue {
    if (!this.#simulation) throw new TroupeError("INVALID_ARGUMENT", "Only simulated devices can be set.");
    const lines = this.status().lines;
    return this.#simulation.set(this.#manifest, lines, name, value, (set) => this.monitor.record(name, set, "set"));
  }

  status(): DevicesStatus {
    const lines = [...this.#holdings.values()].map(({ status, claim }) => {
      const value = this.#simulation?.valueOf(claim.spec) ?? status.value;
      return { ...status, value };
    });
    const { simulated, monitor } = this;
    return structuredClone({ simulated, devices: devicesIn(this.#manifest), lines, changes: monitor.changes });
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.#holdings].map(([address, holding]) => this.#free(address, holding, false)));
    this.#guard.close();
    await this.#remoteAccess?.close();
  }

  async #board(): Promise<Board> {
    return this.#simulation ?? (await import("./drivers/linux.ts")).linux;
  }

  #adopt(manifest: DeviceManifest): void {
    this.#manifest = merge(this.#manifest, manifest);
    for (const { name } of devicesIn(manifest)) this.announce(name);
    this.monitor.touch();
  }

  #hold(address: string, claim: Claim, fresh: boolean): Holding {
    const { spec } = claim;
    const { status, activity } = this.monitor.follow(spec);
    const entry = entryOf(this.#manifest, GROUP_OF[spec.kind], spec.device) as Request<LineKind>["entry"];
    // A command that was stored in a simulation must never be restored to a real pin.
    const key = JSON.stringify(["output", this.settings.identity, this.simulated, spec.kind, address]);
    const memory = {
      load: async () => (fresh ? undefined : this.services.get(storage).read(key)),
      save: (last: unknown) => this.services.get(storage).update(key, () => last),
    };

    const open = async () => {
      const board = await this.#board();
      const unlock = await board.lock(GROUP_OF[spec.kind], address);
      if (!unlock)
        throw new TroupeError("DEVICE_BUSY", `Another process on this machine holds ${quote(nameOf(spec))}.`);
      const runs = this.services.get(runWatcher);
      const line = makeLine(spec.kind, { board, entry, spec, activity, memory, runs, guard: this.#guard });
      await line.open().catch(async (error: unknown) => {
        await unlock();
        throw error;
      });
      return { line, unlock };
    };
    const holding = { claim, status, memory, opened: open() };
    holding.opened.catch(() => this.#holdings.get(address) === holding && this.#holdings.delete(address));
    this.#holdings.set(address, holding);
    return holding;
  }

  #free(address: string, holding: Holding, forget: boolean): Promise<void> {
    const close = async () => {
      const opened = await holding.opened.catch(() => undefined);
      await opened?.line.close(forget);
      await opened?.unlock();
      if (this.#holdings.get(address) === holding) this.#holdings.delete(address);
    };
    return (holding.closed ??= close());
  }
}

const madeUp = ({ spec }: Claim): DeviceManifest => ({ [GROUP_OF[spec.kind]]: { [spec.device]: MADE_UP } });

export const deviceSettings = service<DeviceSettings>({ name: "troupe.deviceSettings", create: () => ({}) });

/** This node's devices. */
export const devices = service<Devices>({
  name: "troupe.devices",
  create: (services) => new Devices(services.get(deviceSettings), services),
  close: (all) => all.close(),
});
