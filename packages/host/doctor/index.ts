import type { Diagnosis, DoctorOptions } from "./doctor.ts";

export type { Diagnosis, DoctorOptions } from "./doctor.ts";
export type { Finding } from "./finding.ts";

/** Checks what `open` would use with these options, and says how to mend each fault. It changes nothing. */
export const doctor = async (options: DoctorOptions = {}): Promise<Diagnosis> =>
  (await import("./doctor.ts")).diagnose(options);
