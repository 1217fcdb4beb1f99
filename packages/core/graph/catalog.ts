import type { Definition, Executor } from "./executor.ts";

/** `isListed` says whether the executor has since been replaced or removed. */
type Listener = (definition: Definition, isListed: () => boolean) => void;

/**
 * The keyed and the placed definitions that this process has made. A call to one must be served on some other node,
 * which may never have run the caller, and need not be listed in any graph; so that node looks here.
 */
interface Catalog {
  byName: Map<string, Definition>;
  listeners: Set<Listener>;
}

// On the global object, since a user's module may have been loaded with a second copy of the package.
const shelves = globalThis as Record<symbol, Catalog | undefined>;
const catalog: Catalog = (shelves[Symbol.for("troupe.catalog")] ??= { byName: new Map(), listeners: new Set() });

/** All other executors, for as long as something else holds them, since `ctx.callAll` can send any to a node. */
const unplaced = ((globalThis as Record<symbol, Map<string, WeakRef<Executor>> | undefined>)[
  Symbol.for("troupe.unplaced")
] ??= new Map<string, WeakRef<Executor>>());
const forgetter = new FinalizationRegistry((name: string) => {
  if (!unplaced.get(name)?.deref()) unplaced.delete(name);
});

export const isKeyed = (definition: Definition): definition is Executor =>
  definition.kind === "executor" && definition.spec.key !== undefined;

/** The name that a dispatch carries for a definition that is in no graph. */
export const catalogName = (definition: Definition): string =>
  definition.kind === "workflow"
    ? definition.signature
    : `${isKeyed(definition) ? "keyed" : "placed"} ${definition.id}`;

/** A later definition replaces an earlier one of the same name. */
export function addToCatalog(definition: Definition): void {
  catalog.byName.set(catalogName(definition), definition);
  for (const listener of catalog.listeners) tell(listener, definition);
}

export function addUnplaced(executor: Executor): void {
  const name = catalogName(executor);
  unplaced.set(name, new WeakRef(executor));
  forgetter.register(executor, name);
}

const isListed = (definition: Definition) => findInCatalog(catalogName(definition)) === definition;

const tell = (listener: Listener, definition: Definition) => listener(definition, () => isListed(definition));

/** For a keyed executor that only the node that it is given to may host. */
export function removeFromCatalog(definition: Definition): void {
  if (isListed(definition)) catalog.byName.delete(catalogName(definition));
}

export const findUnplaced = (id: string): Executor | undefined => unplaced.get(`placed ${id}`)?.deref();

export const findInCatalog = (name: string): Definition | undefined =>
  catalog.byName.get(name) ?? unplaced.get(name)?.deref();

/** Tells of every definition, now and as more are made, until the returned function is called. */
export function watchCatalog(listener: Listener): () => void {
  for (const definition of [...catalog.byName.values()]) tell(listener, definition);
  catalog.listeners.add(listener);
  return () => void catalog.listeners.delete(listener);
}
