import { TroupeError } from "#core";

export const invalid = (message: string): TroupeError => new TroupeError("INVALID_ARGUMENT", message);
