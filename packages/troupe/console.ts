// What each extension adds to the console's page.
import type { Outcomes } from "#console";
import { compositions } from "#formats/compositions/console";
import { flows } from "#formats/flows/console";
import { teams } from "#formats/teams/console";

export const OUTCOMES: Outcomes[] = [flows, compositions, teams];
