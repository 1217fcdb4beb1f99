import { type Edge, type Loop, type FlowNode, ownersIn, type Part, type Subflow } from "./model.ts";

type Item = FlowNode | Subflow;

interface Link {
  edge: Edge;
  from: Item;
  to: Item;
}

/** The groups of items that can all reach each other, by Tarjan's method. */
function componentsOf(items: Item[], linksFrom: Map<Item, Link[]>): Item[][] {
  const components: Item[][] = [];
  const stack: Item[] = [];
  const depths = new Map<Item, number>();
  const visit = (item: Item): number => {
    const depth = stack.push(item) - 1;
    depths.set(item, depth);
    let lowest = depth;
    for (const { to } of linksFrom.get(item) ?? []) lowest = Math.min(lowest, depths.get(to) ?? visit(to));
    if (lowest < depth) return lowest;
    const component = stack.splice(depth);
    for (const member of component) depths.set(member, Infinity);
    components.push(component);
    return Infinity;
  };
  for (const item of items) if (!depths.has(item)) visit(item);
  return components;
}

/** Each after all that lead to it, and otherwise in the order given. */
function sorted<T>(items: T[], arrows: [from: T, to: T][]): T[] {
  const waits = new Map(items.map((item) => [item, new Set<T>()]));
  for (const [from, to] of arrows) waits.get(to)?.add(from);
  return items.map(() => {
    const [next] = [...waits].find(([, awaited]) => awaited.size === 0) as [T, Set<T>];
    waits.delete(next);
    for (const awaited of waits.values()) awaited.delete(next);
    return next;
  });
}

/** A loop is entered where an edge leads into it, or else at its first node. An edge back along the way closes it. */
function loopOf(members: Item[], links: Link[]): Loop {
  const inside = new Set(members);
  const inner = links.filter(({ from, to }) => inside.has(from) && inside.has(to));
  const innerEdges = new Set(inner.map(({ edge }) => edge));
  const entered = members.find(({ incoming }) => incoming.some((edge) => !innerEdges.has(edge)));
  const [first] = members as [Item];
  const entry = entered ?? first;
  entry.starts = !entered;

  const back = new Set<Edge>();
  const onTheWay = new Map<Item, boolean>();
  const visit = (item: Item) => {
    onTheWay.set(item, true);
    for (const { edge, to } of inner.filter(({ from }) => from === item)) {
      if (onTheWay.get(to)) back.add(edge);
      else if (!onTheWay.has(to)) visit(to);
    }
    onTheWay.set(item, false);
  };
  visit(entry);
  const forward = inner.filter(({ edge }) => !back.has(edge));
  const parts = sorted(
    members,
    forward.map(({ from, to }) => [from, to]),
  );
  return { kind: "loop", id: `${entry.id} (loop)`, parts, back: [...back] };
}

/** Orders the items of a flow or sub-flow by the edges between them, and makes one part of each loop. */
export function arrange(items: Item[], edges: readonly Edge[]): Part[] {
  const owners = ownersIn(items);
  const links = edges.flatMap((edge) => {
    const [from, to] = [owners.get(edge.from), owners.get(edge.to)];
    return from && to ? { edge, from, to } : [];
  });
  const linksFrom = new Map(items.map((item) => [item, [] as Link[]]));
  for (const link of links) linksFrom.get(link.from)?.push(link);
  for (const item of items) item.starts = item.incoming.length === 0;

  const partOf = new Map<Item, Part>();
  for (const component of componentsOf(items, linksFrom)) {
    const [first, second] = component as [Item, Item?];
    const isLoop = second ?? linksFrom.get(first)?.some(({ to }) => to === first);
    const part = isLoop
      ? loopOf(
          items.filter((item) => component.includes(item)),
          links,
        )
      : first;
    for (const member of component) partOf.set(member, part);
  }
  const of = (item: Item) => partOf.get(item) ?? item;
  const arrows = links.map(({ from, to }): [Part, Part] => [of(from), of(to)]).filter(([from, to]) => from !== to);
  return sorted([...new Set(items.map(of))], arrows);
}
