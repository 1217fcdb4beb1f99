import { isIPv4, isIPv6 } from "node:net";
import { anyOf, matching, onlyWith, pattern, type Surroundings } from "#core";

/** How e-mail addresses, IP addresses and internal host names are told from versions, file names and public hosts. */

const { raw } = String;

const FILE_ENDING = /\.(png|jpe?g|gif|svg|webp|avif|[cm]?[jt]sx?|json|css|html?|txt|log|tgz|gz|jar|ya?ml|service)$/i;
/** Scripts that are written without spaces would draw a whole sentence into an address. */
const LETTER = raw`\p{Script=Latin}\p{Script=Cyrillic}\p{Script=Greek}\p{M}`;

const EMAIL = pattern(
  "u",
  raw`(?<![${LETTER}\d_])[${LETTER}\d_][${LETTER}\d_.%+'\-]{0,63}(?:@|%40)`,
  raw`(?:[${LETTER}\d\-]{1,63}\.){1,8}[${LETTER}]{2,24}`,
);
const findAddress = matching(
  EMAIL,
  (value) => !FILE_ENDING.test(value) && !/^git@(github|gitlab|bitbucket)\./.test(value),
);

export const findEmail = onlyWith(/@|%40/, findAddress);

const QUAD = raw`\d{1,3}(?:\.\d{1,3}){3}`;
const PRIVATE_RANGE = /^(10|127|192\.168|169\.254|172\.(1[6-9]|2\d|3[01]))\./;
const SAYS_VERSION = /(version|\b(v|ver|release|build|firmware|section))\W{0,4}$/i;
const PACKAGE_BEFORE = /([a-z]-|[=~^]=|\b[A-Z][a-z]+\/)$/;

function isAddress(value: string, { before, after }: Surroundings): boolean {
  if (!isIPv4(value) || SAYS_VERSION.test(before)) return false;
  return PRIVATE_RANGE.test(value) || !(PACKAGE_BEFORE.test(before) || /^[.-][a-z]/i.test(after));
}

export const findIpv4 = matching(pattern("i", raw`(?<![a-z\d]|\d\.)${QUAD}(?![a-z\d]|\.\d)`), isAddress);

const findGroups = matching(
  pattern("i", raw`(?<!\w)(?:[\da-f]{0,4}:){2,7}`, anyOf(QUAD, raw`[\da-f]{1,4}`, "(?<=::)"), raw`(?!\w)`),
  // Neither a slice such as `1::2` nor a path such as `add::face`.
  (value, { before }) => isIPv6(value) && /\d/.test(value) && /[\da-f]{3}/i.test(value) && !/\w\[$/.test(before),
);

export const findIpv6 = onlyWith(/:[\da-f]{0,4}:/i, findGroups);

const LABEL = raw`[a-z\d][a-z\d_-]{0,62}`;
const INTERNAL_DOMAIN = anyOf(
  raw`(?:internal|intranet|intra|corp)\.(?:${LABEL}\.){1,2}(?:com|net|org|io|co|dev|cloud|edu|gov|uk|de|fr|eu)`,
  "internal|intranet|intra|corp|local|localdomain|lan|svc",
  raw`home\.arpa`,
);
const HOST = pattern("i", raw`(?<![\w-]|(?<!\.)\.)(?:${LABEL}\.){1,8}`, INTERNAL_DOMAIN, raw`(?![\w(-]|\.[a-z\d])`);
const NO_HOST =
  /^(this|self|threading|rc|env|config|settings|options|dockerfile|makefile|gemfile|jail)\.(local|internal)$/i;

export const findHost = onlyWith(
  new RegExp(raw`\.${INTERNAL_DOMAIN}`, "i"),
  matching(HOST, (value) => !NO_HOST.test(value)),
);
