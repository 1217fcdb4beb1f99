// The host's options, with those that each extension adds.
import type { CompositionLoadOptions } from "#formats/compositions/extension";
import type { FlowRunOptions } from "#formats/flows/extension";
import type { ForestHubLoadOptions } from "#formats/foresthub/extension";
import type { TeamLoadOptions, TeamRunOptions, TeamSettings } from "#formats/teams/extension";
import type * as Host from "#host";

/** What `open` tells the built-in actors on this node. */
export type Settings = Host.Settings & TeamSettings;

/** What `start` tells them for one run, on whichever node. It is stored, so it holds no secret. */
export type RunOptions = Host.RunOptions & FlowRunOptions & TeamRunOptions;

export type LoadOptions = Host.LoadOptions & TeamLoadOptions & CompositionLoadOptions & ForestHubLoadOptions;

export type OpenOptions = Host.OpenOptions & Settings;

export type DoctorOptions = Host.DoctorOptions & Settings & { load?: LoadOptions };

/** What `open` gives: a client of the store, and a node for what it hosts. */
export type Troupe = Host.Troupe<RunOptions>;
