import { type DeviceManifest, devices } from "#actors/hardware";
import type { Troupe } from "#host";

/** The devices that a node has only because its deployment's boot file lists them. */
export class DeploymentDevices {
  #manifest: DeviceManifest = {};

  constructor(private readonly troupe: Troupe) {}

  async add(manifest: DeviceManifest): Promise<void> {
    this.#manifest = await this.troupe.service(devices).add(manifest);
  }

  /** The next deployment may not count on this one's devices. Gives what undoes that, with any that it has brought. */
  withdraw(): () => void {
    const [own, brought] = [this.troupe.service(devices), this.#manifest];
    const putBack = own.withdraw(brought);
    this.#manifest = {};
    return () => {
      own.withdraw(this.#manifest);
      putBack();
      this.#manifest = brought;
    };
  }
}
