export { parseTemplate, type Template } from "./parse.ts";
export { referencesOf } from "./references.ts";
export { type Escape, isTruthy, MissingValueError, render } from "./render.ts";
export { TemplateError } from "./tokens.ts";
export { FormattedText, Texts } from "./values.ts";
