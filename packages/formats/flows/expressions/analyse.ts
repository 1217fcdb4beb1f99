import { isObject } from "#core";

/** The parts of JSONata's syntax tree that matter here. */
interface Tree {
  type?: string;
  value?: unknown;
  position?: number;
  steps?: Tree[];
  arguments?: Tree[];
  procedure?: Tree;
  lhs?: Tree;
  rhs?: Tree;
  focus?: string;
  index?: string;
}

/** `position` is that of the name's end. */
export interface Mention {
  name: string;
  position: number;
  /** The one field of it that is looked at, if that is certain. */
  field?: string;
}

export interface Analysis {
  /** The names that it looks up at the top. */
  reads: Mention[];
  /** It looks at the top as a whole, as `$$` and `*` do. */
  readsAll: boolean;
  /** Names that begin a path inside a filter or step, and so are looked up in the current item. */
  relative: Mention[];
  unbound: Mention[];
  /** It reads the clock or draws lots. */
  volatile: boolean;
  /** No single step of it can take long on small data. */
  simple: boolean;
  /** Its last step encodes text for a URL. */
  encodes: boolean;
}

const words = (list: string) => list.split(/\s+/);

const VOLATILE = words("now millis random shuffle toMillis");
const CHEAP = words(`sum count max min average string substring substringBefore substringAfter lowercase uppercase
  length trim contains split number floor ceil round abs sqrt power boolean not zip keys lookup append exists spread
  merge reverse error assert type base64encode base64decode encodeUrlComponent encodeUrl decodeUrlComponent decodeUrl
  formatBase now millis random shuffle`);
/** These repeat their later arguments, and so are cheap only if those are short literals. */
const REPEATING = words("join replace");
const COSTLY = words(`pad match formatNumber formatInteger parseInteger map filter single reduce sift each sort
  distinct toMillis fromMillis clone`);

export const FUNCTIONS = [...CHEAP, ...REPEATING, ...COSTLY];

const UNBOUNDED = words("lambda regex descendant transform partial bind sort");
/** What is evaluated once for each item, with that item as its context. */
const PER_ITEM = words("stages predicate group terms pattern update delete");
/** What refers to other parts of the tree, and is no part of its own. */
const BACK_LINKS = ["slot", "ancestor", "seekingParent"];
const MOST_PARTS = 100;
const MOST_CONSTRUCTORS = 4;

const isShortLiteral = ({ type, value }: Tree) =>
  type === "number" || (type === "string" && String(value).length <= 16);

/** In `a.b`, nothing of `a` is seen but `b`, unless a filter, a grouping or a binding keeps `a` at hand. */
function fieldAfter(named: Tree, next: Tree | undefined): string | undefined {
  const isBare = !["stages", "predicate", "group", "focus"].some((key) => key in named);
  return isBare && next?.type === "name" && next.focus === undefined ? String(next.value) : undefined;
}

function encodes({ type, procedure, rhs }: Tree): boolean {
  const called = type === "apply" ? (rhs?.procedure ?? rhs) : procedure;
  return called?.type === "variable" && ["encodeUrl", "encodeUrlComponent"].includes(String(called.value));
}

/** In JSONata a missing value is neither equal nor unequal to anything. This makes each `a != b` into `(a = b) = false`. */
export function negateEquality(tree: unknown): void {
  if (!isObject(tree)) return;
  for (const [key, child] of Object.entries(tree)) if (!BACK_LINKS.includes(key)) negateEquality(child);
  const { type, value, position, lhs, rhs } = tree as Tree;
  if (type !== "binary" || value !== "!=") return;
  const equality = { type, value: "=", position, lhs, rhs };
  Object.assign(tree, { value: "=", lhs: equality, rhs: { type: "value", value: false, position } });
}

export const SORTABLE = "(sortable)";

/** A long id is text, in which `999` would come after `1000`. With zeros in front, two ids compare as numbers do. */
export const sortable = (value: unknown): unknown =>
  typeof value === "string" && /^[1-9]\d{15,}$/.test(value) ? value.padStart(40, "0") : value;

/** Makes each `a < b` into `sortable(a) < sortable(b)`, unless a side is written as a number. */
export function orderLongIds(tree: unknown): void {
  if (!isObject(tree)) return;
  for (const [key, child] of Object.entries(tree)) if (!BACK_LINKS.includes(key)) orderLongIds(child);
  const { type, value, position, lhs, rhs } = tree as Tree;
  if (type !== "binary" || !/^[<>]=?$/.test(String(value)) || lhs?.type === "number" || rhs?.type === "number") return;
  const procedure = { type: "variable", value: SORTABLE, position };
  const wrapped = (side?: Tree) => ({ type: "function", value: "(", position, procedure, arguments: [side] });
  Object.assign(tree, { lhs: wrapped(lhs), rhs: wrapped(rhs) });
}

export function analyse(root: object): Analysis {
  const found: Analysis = {
    reads: [],
    readsAll: false,
    relative: [],
    unbound: [],
    volatile: false,
    simple: true,
    encodes: encodes(root),
  };
  const bound = new Set<unknown>(["", "$"]);
  const variables: Mention[] = [];
  const bounded = new Set<Tree | undefined>();
  let [parts, constructors] = [0, 0];
  const mention = ({ value, position = 0 }: Tree): Mention => ({ name: String(value), position });

  function visitPath([first = {}, ...rest]: Tree[], atTop: boolean): void {
    const isTop = first.type === "variable" && (first.value === "$" || (first.value === "" && atTop));
    const named = isTop && !("stages" in first || "predicate" in first) ? rest[0] : first;
    if (named?.type === "name") {
      const field = fieldAfter(named, rest[named === first ? 0 : 1]);
      (isTop || atTop ? found.reads : found.relative).push({ ...mention(named), field });
    }
    if (named === first || named?.type !== "name") visit(first, atTop);
    for (const step of rest) visit(step, false);
  }

  function note(tree: Tree, atTop: boolean): void {
    const { type = "", value } = tree;
    parts++;
    bound.add(tree.focus).add(tree.index);
    if (UNBOUNDED.includes(type) || tree.focus !== undefined) found.simple = false;
    if (type === "unary" && value !== "-") constructors++;
    if (type === "bind") bound.add(tree.lhs?.value);
    if (type === "lambda") for (const parameter of tree.arguments ?? []) bound.add(parameter.value);
    if (type === "function" && tree.arguments?.slice(1).every(isShortLiteral)) bounded.add(tree.procedure);
    if (type === "parent" || (atTop && (type === "wildcard" || type === "descendant"))) found.readsAll = true;
    if (type !== "variable") return;

    const name = String(value);
    variables.push(mention(tree));
    if (name === "$" || (name === "" && atTop)) found.readsAll = true;
    if (VOLATILE.includes(name)) found.volatile = true;
    if (COSTLY.includes(name) || (REPEATING.includes(name) && !bounded.has(tree))) found.simple = false;
  }

  function visit(tree: unknown, atTop: boolean): void {
    if (!isObject(tree)) return;
    const { type, steps } = tree as Tree;
    if (type) note(tree, atTop);
    if (steps) visitPath(steps, atTop);
    for (const [key, child] of Object.entries(tree)) {
      if (key !== "steps" && !BACK_LINKS.includes(key)) visit(child, atTop && !PER_ITEM.includes(key));
    }
  }

  visit(root, true);
  found.unbound = variables.filter(({ name }) => !bound.has(name) && !FUNCTIONS.includes(name));
  found.simple &&= parts <= MOST_PARTS && constructors <= MOST_CONSTRUCTORS;
  return found;
}
