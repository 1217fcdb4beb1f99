import { compositions } from "#formats/compositions/extension";
import { flows } from "#formats/flows/extension";
import { forestHub } from "#formats/foresthub/extension";
import { teams } from "#formats/teams/extension";
import { Host } from "#host";

export const host = new Host([
  // The first to claim a document gets it.
  flows,
  compositions,
  teams,
  forestHub,
]);
