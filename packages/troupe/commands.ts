// What each extension adds to the command line.
import { compositions } from "#formats/compositions/cli";
import { flows } from "#formats/flows/cli";
import { forestHub } from "#formats/foresthub/cli";
import { teams } from "#formats/teams/cli";
import type { Feature } from "#cli";

export const EXTENSION_FEATURES: Feature<object>[] = [flows, teams, compositions, forestHub];
