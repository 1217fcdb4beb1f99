import type { Host } from "../host.ts";
import type { Diagnosis, DoctorOptions } from "./doctor.ts";

export const doctor = async (host: Host, options: DoctorOptions = {}): Promise<Diagnosis> =>
  (await import("./doctor.ts")).diagnose(host, options);
