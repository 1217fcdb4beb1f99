import { anyOf } from "./matching.ts";

/** What the name of a field, a header or a variable says of its value, and what a value's own look says. */

const { raw } = String;

export const PASSWORD = anyOf("pass(?:word|wd|phrase)", "(?<![a-z])pwd?", "(?<=_)pass");

const KEY_USES = "api|access|secret|private|account|auth|signing|encryption|license|master|subscription";

/** The end of a name whose value is a secret. */
export const SECRET_NAME = anyOf(
  PASSWORD,
  "secret",
  // A paging token opens nothing, and a model must be free to hand it on.
  "(?<!(?:page|next|continuation|sync|cursor|[eb]os|pad|stop)[_-]?)token",
  `(?:${KEY_USES})[ _-]?key`,
  "credentials?",
);

/** Every match of `SECRET_NAME` holds one of these, which are ten times as quick to search for. */
export const PART_OF_SECRET_NAME = /pass|pw|secret|token|key|credential/i;

const SECRET_WORD = anyOf(SECRET_NAME, "secrets", "passwords", "authorization", "cookies?");
const ENDS_AS_SECRET = new RegExp(
  raw`${SECRET_WORD}(?:[_.-]?(?:base|base64|value|hash|header|prod|production|live|test|dev|staging|\d+))?$`,
  "i",
);
const MAX_NAME_LENGTH = 80;

/** In any letter case, and with any separators: `apiKey`, `X-API-KEY`, `db_password`, `Set-Cookie`. */
export const isSecretName = (name: string): boolean => ENDS_AS_SECRET.test(name.slice(-MAX_NAME_LENGTH));

/** Keys that identify a record, and keys that are meant to be published. */
const OTHER_KEYS = new RegExp(
  "public|publishable|pub_?key|primary|foreign|partition|sort|cache|idempoten|object|row|routing|issue|project|" +
    "dedup|s3|file|storage|session_?id|lookup|unique|parent",
  "i",
);
const DESCRIBES = /(?:file|path|dir|url|uri|name|id|ids|type|ref|arn|ttl|length|algorithm|version|sock|at|env)$/i;
const HINTS = new RegExp(raw`${SECRET_WORD}[_.-]|(?:key|salt|dsn)$|(?<![a-z])(?:auth|pass|pat|key[_.-].*)$`, "i");

/** Whether its value is a secret if it also looks like one, as for `STRIPE_KEY` but not `SORT_KEY`. */
export const hintsAtSecret = (name: string): boolean =>
  HINTS.test(name) && !OTHER_KEYS.test(name) && !DESCRIBES.test(name) && !/^key$|(?:mon|tur|hoc|hot)key$/i.test(name);

const FILE_NAME = /\.[a-z][a-z\d]{1,4}$/;
const LETTERS_AND_DIGITS = /(?=.*\d)(?=.*[a-z])/iy;

/** Made by a machine or chosen to be hard to guess, unlike `user_12345`, `PROJ-1234` or `report2024.pdf`. */
export function looksGenerated(value: string): boolean {
  if (value.length < 8 || FILE_NAME.test(value) || /\s|:\/\//.test(value)) return false;
  if (/\d/.test(value) && /[a-z]/.test(value) && /[A-Z]/.test(value)) return true;
  return value.split(/[^a-z\d]+/i).some((word) => word.length >= 8 && word.search(LETTERS_AND_DIGITS) === 0);
}

/** A variable, a template or a mask stands for a secret, and is none. */
const REFERENCE = /^(\$\{|\$[A-Z_][A-Z\d_]*$|\$\(|\{\{|<.*>$|%\w+%$|\[CREDENTIAL|\[Redacted|\*+$|\.\.\.)/;
/** As in `"jsonwebtoken": "^9.0.2"`. */
const VERSION = /^[~^>=]{0,2}\d{1,3}\.\d{1,3}\.\d{1,3}$/;

export const isLiteral = (value: string): boolean =>
  !REFERENCE.test(value) && !VERSION.test(value) && value.trim() !== "";

/** Whether a text that goes by this name is a secret. */
export const isNamedSecret = (name: string, value: string): boolean =>
  isLiteral(value) && (isSecretName(name) || (hintsAtSecret(name.slice(-MAX_NAME_LENGTH)) && looksGenerated(value)));

/** A login, a query, or a path of more than short words and versions. A webhook's token has no name to tell it by. */
export function urlMayHoldSecret(url: string): boolean {
  const [host = "", ...path] = url.replace(/^[a-z][a-z\d+.-]*:\/\//i, "").split("/");
  return /[@?#]/.test(host) || !path.every((part) => /^([a-z]{0,12}|v\d{1,2}[a-z]{0,5}\d?)$/.test(part));
}
