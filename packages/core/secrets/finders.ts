import { anyOf, type Finder, matching, onlyWith, pattern, type Surroundings } from "./matching.ts";
import { isLiteral, isNamedSecret, looksGenerated, PART_OF_SECRET_NAME, PASSWORD, SECRET_NAME } from "./names.ts";

/** How credentials are recognised: by their own shape, by the name that stands before them, or by their place. */

const { raw } = String;

const PRIVATE_KEY = pattern(
  "",
  raw`-----BEGIN [A-Z\d ]{0,20}PRIVATE KEY(?: BLOCK)?-----[^]*?`,
  anyOf(raw`-----END [A-Z\d ]{0,40}-----`, "$"),
);

const KEY_SHAPES = pattern(
  "",
  raw`(?<![A-Za-z\d])`,
  anyOf(
    raw`sk-(?=[\w-]{16}|[a-z_-]{0,15}[A-Z\d])[\w-]{8,}`,
    raw`(?:[sr]k_(?:live|test)|whsec|gh[pousr]|github_pat)_\w{8,}`,
    raw`(?:hf|npm|gsk)_[A-Za-z\d]{20,}`,
    raw`(?:glpat|nvapi|xox[abeprs]|xapp)-[\w-]{10,}`,
    raw`(?:xai-|pypi-|AIza|ya29\.)[\w-]{30,}`,
    raw`(?:shp(?:at|ca|pa|ss)|lin_api|ntn|figd|dckr_pat|glsa|glc|dop_v1|vc[pik])_[\w-]{20,}`,
    raw`(?:hv[sbr]\.|ops_eyJ|GOCSPX-|AGE-SECRET-KEY-)[\w-]{20,}`,
    raw`dapi[a-f\d]{32}`,
    raw`A[KS]IA[A-Z\d]{16}\b`,
    raw`SG\.[\w-]{16,32}\.[\w-]{16,}`,
    raw`(?<![_-])eyJ[\w-]{8,2000}\.[\w-]{2,}(?:\.[\w-]*)?`,
    raw`(?<=hooks\.slack\.com/services/)[\w/]{20,}`,
  ),
);
const KEY_IN_PATH = pattern(
  "",
  anyOf(raw`discord(?:app)?\.com/api/webhooks/\d{1,24}/`, raw`api\.telegram\.org/bot`),
  raw`(?<value>[\w:-]{20,})`,
);

const URL_PASSWORD = pattern("", raw`://[^\s:/@"']{0,128}:(?<value>[^\s/"']{1,256})(?=@[\w[])`);
const URL_TOKEN = pattern("", raw`https?://(?<value>[\w.~%-]{16,256})(?=:?@\w)`);
const URL_PARAMETER = pattern(
  "i",
  raw`[?&;](?:key|auth|jwt|appid|sig|(?:x-amz-|x-goog-)?signature)=(?<value>[\w.~%+/=-]{7,4096}[\w=])`,
);
const AUTHORIZATION = pattern(
  "i",
  raw`authorization\\?["']?\]?\s{0,3}[:=,]\s{0,3}\\?["'\x60]?(?:basic|bearer|token|api-?key|bot) (?<value>[\w.~+/=-]{4,})`,
);
const COOKIE = pattern(
  "i",
  raw`\bcookie\\?["']?: {0,3}\\?["']?(?<value>[\w.-]{1,64}=[^\s"'\\;]{1,4096}(?:; ?[\w.-]{1,64}=[^\s"'\\;]{0,4096}){0,50})`,
);
const BEARER = pattern("i", raw`\bbearer (?<value>[\w.~+/=-]{7,4096}[\w=])`);

/** What joins a name to its value, also in `env["NAME"] = ` and `name: string = `. */
const IS = raw`\\?["']?\]?(?:: ?(?:str(?:ing)?|&str)(?= ?=))?[ \t]{0,20}(?:=>|:=|\?=|[:=]|(?<= )is:? )[ \t]{0,20}`;
const ASSIGNED = SECRET_NAME + IS;
const QUOTED = ['"', "'", "`"].flatMap((mark) => [
  pattern("i", ASSIGNED, raw`${mark}(?<value>(?:[^${mark}\\\n]|\\.){1,4096})(?=${mark})`),
  // JSON inside JSON.
  pattern("i", ASSIGNED, raw`\\${mark}(?<value>(?:[^${mark}\\\n]|\\\\(?:\\.|[^\\\n])){1,4096})(?=\\${mark})`),
]);
const BARE_VALUE = raw`(?<value>[^\s"'\x60\\=[{(<>|](?:[^\s"'\x60\\,;&]|[,;](?![\s"']|$|[\w -]{1,40}=)|&(?![\s"']|$|[\w-]{1,40}=)){0,4096}(?<![.:)}\]]))`;
const BARE = pattern(
  "i",
  anyOf(ASSIGNED, raw`(?:--[a-z-]{0,20}|(?<!\S)-)${SECRET_NAME} (?!-)(?:\\?["'])?`),
  BARE_VALUE,
);
const SPOKEN = pattern("i", raw`(?<![\w-])${anyOf("password", "token", "secret", "api key")} `, BARE_VALUE);

const QUOTE = raw`\\?["']`;
const NAME = raw`(?<![\w.-])(?<name>[\w.-]{2,80})`;
const WORD = raw`(?<value>[^\s"'\x60\\<>,;&()[\]{}]{4,4096})`;
const IN_QUOTES = raw`${QUOTE}(?<value>[^"'\\\n]{1,4096})(?=${QUOTE})`;

/** Names that only hint at a secret. Each holds one of these parts. */
const PART_OF_HINT = /key|pass|auth|salt|dsn|pat|secret|token/i;
const HINTED = pattern(
  "i",
  raw`\b(?=${IS})(?<=key|pass|auth|salt|dsn|pat|authorization|(?:key|secret|token|password)[_.-][\w.-]{1,24})`,
  raw`(?<=(?<name>[\w.-]{2,80}))${IS}\\?["'\x60]?`,
  WORD,
);

/** A name and its value as two things side by side, which `isNamedSecret` judges. */
const PAIRS = [
  // <password>VALUE</password>
  pattern(
    "",
    raw`<(?:\w{1,20}:)?(?<name>[\w.-]{2,80})(?: [^<>]{0,200})?>\s{0,40}(?:<!\[CDATA\[)?(?<value>[^<\s\]][^<\n\f]{0,1024}?)(?=(?:\]\]>)?\s{0,40}</)`,
  ),
  // Kubernetes' variables, lists of headers, and XML's <add key="NAME" value="VALUE">.
  ...[IN_QUOTES, raw`(?<value>[^\s"'\\|>{[][^\s\\]{0,4096})`].map((value) =>
    pattern(
      "i",
      raw`\b(?:name|key)(?:${QUOTE})? ?[:=] ?(?:${QUOTE})?${NAME}(?:${QUOTE})?,?\s{1,60}`,
      raw`(?:${QUOTE})?value(?:${QUOTE})? ?[:=] ?${value}`,
    ),
  ),
  // define("NAME", "VALUE") and setPassword("VALUE")
  pattern("", raw`\(${QUOTE}${NAME}${QUOTE}, ?${IN_QUOTES}`),
  pattern("", raw`\b(?:set|with)(?<name>[A-Z_]\w{2,40})\(${IN_QUOTES}`),
  // A Dockerfile's ENV NAME VALUE
  pattern("", raw`\bENV ${NAME} {1,20}(?:${QUOTE})?${WORD}`),
  // YAML's block, whose value stands on the next line.
  pattern("", raw`: [|>](?<=(?<name>[\w.-]{2,80})...)-?\s{2,60}(?<value>\S{4,4096})(?= *(?:[\r\n\f]|$))`),
];

/** An argument of a command, bare or in quotes. */
const ARGUMENT = raw`(?:${QUOTE})?(?<value>(?<=["'])[^"'\\\n]{1,256}|[^\s"'\x60\\-][^\s"'\x60\\]{0,256})`;
const optionOf = (programs: string, option: string) => raw`\b(?:${programs})\b[^\n\f|;]{0,200}? ${option}${ARGUMENT}`;

/** Places where only a password stands. */
const BY_PLACE = [
  pattern(
    "",
    raw`(?<!\S)(?:-[a-zA-Z]{0,4}u ?|--(?:proxy-)?user[ =]|--auth[ =])(?:${QUOTE})?[\w.@+-]{0,128}:(?!//|\d{1,5}(?!\S))`,
    raw`(?<value>[^\s"'\x60\\]{4,256})`,
  ),
  pattern("", optionOf("mysql|mysqldump|mysqladmin|mariadb", "-p")),
  pattern("", optionOf("(?:docker|podman|helm registry|az|oc) login|mongo(?:sh|dump|restore)?", "-p ")),
  pattern("", raw`\bsshpass -p ?${ARGUMENT}`),
  pattern("", optionOf("redis-cli", "-a ")),
  pattern("", optionOf("mosquitto_[ps]ub|sqlcmd", "-P ")),
  pattern("", raw`(?:-pass(?:in|out)? pass:|\b(?:requirepass|masterauth) )${ARGUMENT}`),
  pattern(
    "i",
    raw`\b(?:identified (?:with \w{1,40} )?by|(?:with|login|encrypted|user \w{1,64}) password) ${IN_QUOTES}`,
  ),
  pattern("i", raw`auth ?=? ?\(${QUOTE}[^"'\\\n]{0,128}${QUOTE}, ?${IN_QUOTES}`),
];

const CODE = /^[a-z_$][\w$]*(\??\.[a-z_$]+)*[([<]|^[a-z_$]+(\??\.#?[a-z_$]+)+!?$/i;
const WORDS =
  /^(str(ing)?|number|bool(ean)?|true|false|null|nil|none|undefined|required|optional|any|password|token|secret)$/i;
const ENDS_IN_PASSWORD = new RegExp(raw`${PASSWORD}["']?\s*[:=]\s*$`, "i");

const looksRandom = (value: string) => /\d|[^\p{L}_-]./u.test(value) || value.length >= 20;

function isBareSecret(value: string, { before, after }: Surroundings): boolean {
  if (value.length < 4 || !isLiteral(value) || CODE.test(value) || WORDS.test(value)) return false;
  if (/pwd=$/i.test(before) && value.startsWith("/")) return false;
  if (looksRandom(value) || /[^ ]=$/.test(before)) return true;
  // A plain word is a password only where no sentence or line of code goes on from it.
  return ENDS_IN_PASSWORD.test(before) && !/ = $/.test(before) && /^\.?\s*($|[\n\f])|^, /.test(after);
}

/** Words in a URL's path, such as `/sk-learn-for-beginners`, are no key. */
const findKeys = matching(
  KEY_SHAPES,
  (value, { before }) => !(/\w\/$/.test(before) && /^sk(-[a-z]{1,14})+$/.test(value)),
);

export const hasKeyShape = (text: string): boolean => [...findKeys(text)].length > 0;

const whereNamed = (find: Finder) => onlyWith(PART_OF_SECRET_NAME, find);

const findHinted = matching(HINTED, (value, { name, before, after }) => {
  const isCode = !/["'`=]$/.test(before) && (/^[([]/.test(after) || /^[a-z_$]+(\.[a-z_$]\w*)+$/i.test(value));
  return looksGenerated(value) && isNamedSecret(name, value) && !isCode;
});

/** The most certain come first. Each takes linear time. */
export const SECRET_FINDERS: readonly Finder[] = [
  matching(PRIVATE_KEY),
  findKeys,
  matching(KEY_IN_PATH),
  matching(URL_PASSWORD, isLiteral),
  matching(URL_TOKEN, looksGenerated),
  matching(URL_PARAMETER, looksGenerated),
  matching(AUTHORIZATION),
  matching(COOKIE, isLiteral),
  matching(BEARER, looksRandom),
  ...QUOTED.map((each) => whereNamed(matching(each, isLiteral))),
  whereNamed(matching(BARE, isBareSecret)),
  ...PAIRS.map((each) => matching(each, (value, { name }) => isNamedSecret(name, value) && !WORDS.test(value))),
  ...BY_PLACE.map((each) => matching(each, isLiteral)),
  onlyWith(PART_OF_HINT, findHinted),
  matching(SPOKEN, (value) => /^(?=.*\d)(?=.*[a-z]).{7}/i.test(value) && isLiteral(value) && !CODE.test(value)),
];
