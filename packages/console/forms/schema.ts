import { inline, isRecord } from "../data/format.ts";

/** A JSON Schema as a tree of form fields. */

export type Schema = Record<string, unknown>;

export interface Option {
  value: unknown;
  name: string;
}

type Control =
  | { kind: "group"; fields: Field[] }
  | { kind: "choice" | "choices"; options: Option[] }
  /** `chosen` is the branch that the initial value fits, or -1. */
  | { kind: "union"; branches: Field[]; chosen: number }
  | { kind: "list"; row: (id: number) => Field }
  /** The property that tells a union's branches apart. */
  | { kind: "fixed"; value: unknown }
  /** `moment` is a date with a time. `lines` is a list of texts, one on each line. `loose` is JSON or plain text. */
  | { kind: "number" | "bigint" | "text" | "moment" | "lines" | "json" | "loose" };

export type Field = Control & {
  /** Its place in the form's data. */
  name: string;
  key: string;
  label: string;
  help?: string;
  /** Whether it may be left out. One with a default may not, since it would come back as that. */
  omissible: boolean;
  nullable: boolean;
  /** What the form shows at first. */
  initial?: unknown;
  schema: Schema;
};

type Place = Pick<Field, "name" | "key" | "label" | "initial"> & { required: boolean; depth: number; root: Schema };

/** Deeper than this, and so in a schema that refers to itself, a value is typed as JSON. */
const DEEPEST = 5;

const BRANCH_NAMES: Partial<Record<Field["kind"], string>> = {
  number: "A number",
  bigint: "A number",
  text: "Text",
  moment: "A date",
  lines: "A list",
  list: "A list",
  choices: "A list",
  json: "JSON",
};

const asSchema = (value: unknown): Schema => (isRecord(value) ? value : {});
const asList = (value: unknown): unknown[] | undefined => (Array.isArray(value) ? value : undefined);
const asText = (value: unknown) => (typeof value === "string" ? value : undefined);
const propertyOf = (value: unknown, key: string) =>
  isRecord(value) && Object.hasOwn(value, key) ? value[key] : undefined;

export const isSame = (a: unknown, b: unknown): boolean => JSON.stringify(a) === JSON.stringify(b);

export const optionName = (option: unknown): string =>
  option === true ? "Yes" : option === false ? "No" : option === null ? "None" : inline(option);

function followed(given: unknown, root: Schema): Schema {
  const { $ref, ...schema } = asSchema(given);
  if (typeof $ref !== "string" || !$ref.startsWith("#")) return schema;
  const steps = $ref.split("/").slice(1);
  return { ...steps.reduce((found, step) => asSchema(found[step]), root), ...schema };
}

/** A branch with the constraints that its union puts on all of them. */
function within(union: Schema, branch: Schema): Schema {
  const { anyOf, oneOf, title, description, default: _, ...shared } = union;
  if (!shared.properties) return { ...shared, ...branch };
  const properties = { ...asSchema(shared.properties), ...asSchema(branch.properties) };
  return { ...shared, ...branch, properties, required: [shared.required ?? [], branch.required ?? []].flat() };
}

/** The alternatives of a schema, however it lists them. Most have one. */
function branchesOf(schema: Schema, root: Schema, depth = 0): Schema[] {
  const listed =
    asList(schema.anyOf ?? schema.oneOf)?.map((each) => followed(each, root)) ??
    (schema.enum ? undefined : asList(schema.type)?.map((type) => ({ type })));
  if (!listed || depth === DEEPEST) return [schema];
  return listed.flatMap((each) => branchesOf(within(schema, each), root, depth + 1));
}

function optionsOf(schema: Schema): Option[] | undefined {
  if ("const" in schema) return [{ value: schema.const, name: asText(schema.title) ?? optionName(schema.const) }];
  const values = asList(schema.enum) ?? (schema.type === "boolean" ? [true, false] : undefined);
  return values?.map((value) => ({ value, name: optionName(value) }));
}

function optionsOfAll(branches: Schema[]): Option[] | undefined {
  const options = branches.map(optionsOf);
  return options.every((each) => each !== undefined) ? options.flat() : undefined;
}

/** The first property with a constant value, which by custom names the branch. */
const tagOf = (branch: Schema) =>
  Object.entries(asSchema(branch.properties)).find(([, inner]) => "const" in asSchema(inner))?.[0];

function fits(field: Field, value: unknown): boolean {
  switch (field.kind) {
    case "fixed":
      return isSame(field.value, value);
    case "choice":
      return field.options.some((option) => isSame(option.value, value));
    case "group": {
      const has = ({ key }: Field) => propertyOf(value, key) !== undefined;
      const isMet = (inner: Field) =>
        inner.kind === "fixed"
          ? fits(inner, propertyOf(value, inner.key))
          : has(inner) || inner.omissible || "default" in inner.schema;
      return isRecord(value) && field.fields.every(isMet);
    }
    case "number":
      return typeof value === "number";
    case "bigint":
    case "moment":
    case "text":
      return typeof value === "string";
    case "choices":
    case "lines":
    case "list":
      return Array.isArray(value);
    default:
      return field.kind === "json" ? typeof value === "object" && value !== null : value !== undefined;
  }
}

function branchOf(schema: Schema, place: Place): Field {
  const field = build(schema, place);
  const named = (name: string) => ({ label: asText(schema.title) ?? name });
  if (field.kind === "choice") {
    const [only, second] = field.options;
    if (only && !second) return { ...field, ...named(only.name), kind: "fixed", value: only.value };
    return { ...field, ...named(schema.type === "boolean" ? "Yes or no" : "A choice") };
  }
  if (field.kind !== "group") return { ...field, ...named(BRANCH_NAMES[field.kind] ?? "Other") };
  const tag = field.fields.find(({ key }) => key === tagOf(schema));
  const value = tag?.schema.const;
  const fields = field.fields.map((each): Field => (each === tag ? { ...each, kind: "fixed", value } : each));
  const needed = fields.filter(({ omissible }) => !omissible);
  const summary = (needed.length > 0 ? needed : fields).map(({ label }) => label).join(", ");
  return { ...field, ...named(tag ? optionName(value) : inline(summary, 40)), fields };
}

function unionOf(schemas: Schema[], place: Place): Control {
  const branch = (schema: Schema, index: number, initial?: unknown) =>
    branchOf(schema, { ...place, name: `${place.name}.${index}`, required: true, depth: place.depth + 1, initial });
  const blank = schemas.map((schema, index) => branch(schema, index));
  const chosen = blank.findIndex((each) => fits(each, place.initial));
  const filled = schemas[chosen] && branch(schemas[chosen], chosen, place.initial);
  return { kind: "union", branches: filled ? blank.with(chosen, filled) : blank, chosen };
}

function listOf(schema: Schema, { name, initial, depth, root }: Place): Control {
  if (schema.prefixItems || Array.isArray(schema.items)) return { kind: "json" };
  const branches = branchesOf(followed(schema.items, root), root);
  const [item = {}] = branches;
  const options = item.type === "boolean" ? undefined : optionsOfAll(branches);
  if (options) return { kind: "choices", options };
  const given = asList(initial) ?? [];
  const isLine = (value: unknown) => typeof value === "string" && value.trim() !== "" && !/[\r\n]/.test(value);
  const isText = branches.length === 1 && item.type === "string" && !/^date/.test(String(item.format));
  if (isText && given.every(isLine)) return { kind: "lines" };
  if (Object.keys(item).length === 0) return { kind: "json" };
  const place = { key: "", label: "Item", required: true, depth: depth + 1, root };
  return { kind: "list", row: (id) => build(schema.items, { ...place, name: `${name}.${id}`, initial: given[id] }) };
}

function groupOf(schema: Schema, { name, initial, depth, root }: Place): Control {
  const fields = Object.entries(asSchema(schema.properties)).map(([key, inner], index) => {
    const required = asList(schema.required)?.includes(key) ?? false;
    const place = { name: `${name}.${index}`, key, label: key, required, depth: depth + 1, root };
    return build(inner, { ...place, initial: propertyOf(initial, key) });
  });
  return fields.length > 0 ? { kind: "group", fields } : { kind: "json" };
}

function controlOf(branches: Schema[], place: Place): Control {
  const options = optionsOfAll(branches);
  if (options) return { kind: "choice", options: options.filter(({ value }) => value !== null) };
  const [schema = {}] = branches;
  const isTooDeep = place.depth >= DEEPEST;
  if (branches.length > 1) return isTooDeep ? { kind: "loose" } : unionOf(branches, place);
  switch (schema["x-type"] ?? schema.type ?? (schema.properties && "object")) {
    case "date":
      return { kind: "moment" };
    case "bigint":
      return { kind: "bigint" };
    case "string":
      return { kind: schema.format === "date-time" ? "moment" : "text" };
    case "integer":
    case "number":
      return { kind: "number" };
    case "array":
      return isTooDeep ? { kind: "json" } : listOf(schema, place);
    case "object":
      return isTooDeep ? { kind: "json" } : groupOf(schema, place);
    default:
      return { kind: "loose" };
  }
}

function build(given: unknown, place: Place): Field {
  const whole = followed(given, place.root);
  const all = branchesOf(whole, place.root);
  const branches = all.filter(({ type }) => type !== "null");
  const schema = branches.length === 1 ? { ...whole, ...branches[0] } : whole;
  const initial = place.initial === undefined ? schema.default : place.initial;
  return {
    ...controlOf(branches, { ...place, initial }),
    name: place.name,
    key: place.key,
    label: asText(whole.title) ?? place.label,
    help: asText(schema.description),
    omissible: !place.required && !("default" in schema),
    nullable: all.some((each) => each.type === "null" || optionsOf(each)?.some(({ value }) => value === null)),
    initial,
    schema,
  };
}

/** `initial` is shown in place of the schema's defaults. */
export function fieldOf(schema: unknown, label: string, required = true, initial?: unknown): Field {
  return build(schema, { name: label, key: label, label, required, initial, depth: 0, root: asSchema(schema) });
}

/** A schema whose form shows these values, to be changed. */
export function schemaLike(values: Record<string, unknown>): Schema {
  const typeOf = (value: unknown) => (typeof value === "object" ? "object" : typeof value);
  const properties = Object.entries(values).map(([key, value]) => [key, { type: typeOf(value), default: value }]);
  return { type: "object", properties: Object.fromEntries(properties), required: Object.keys(values) };
}
