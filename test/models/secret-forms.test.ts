import { describe, expect, test } from "vitest";
import { Sanitizer } from "#models";

const hide = async (text, options?) => (await new Sanitizer(options).newMasker()).hide(text);
const inJson = (content) => JSON.stringify({ content });

const S = "Zq81notReal4x";

describe("each common way to write a secret, at §", () => {
  const forms = [
    // Commands
    "curl -u admin:§ https://example.com",
    "curl -su 'admin:§' https://example.com",
    "curl --user=admin:§ https://example.com",
    'curl -H "X-Api-Key: §" https://example.com',
    'curl -H "Authorization: §" https://example.com',
    "mysql -h db -u root -p§ shop",
    "sshpass -p '§' ssh box",
    "docker login -u ci -p § registry.example.com",
    "redis-cli -h cache -a § ping",
    "mosquitto_pub -u pump -P § -t a",
    "openssl enc -pass pass:§ -in a",
    'deploy --api-key "§" --fast',
    "keytool -password § -list",
    // URLs
    "https://example.com/v1?key=§",
    "https://example.com/v1?a=1&sig=§&b=2",
    "https://example.com/a?X-Amz-Signature=§",
    "redis://:§@cache:6379",
    "git clone https://§§@example.com/a.git",
    "https://discord.com/api/webhooks/1234/§§",
    // Environment files
    "STRIPE_KEY=§",
    "export SECRET_KEY_BASE=§\nPORT=80",
    'MAPS_KEY="§"',
    "DB_PASSWORD_PROD=§",
    "DB_PW=§",
    "PGPASSWORD=§ psql",
    "HASH_SALT=§",
    "ENV DB_PASSWORD §",
    // Configuration
    "<password>§</password>",
    "<db:apiKey type='a'>\n  §\n</db:apiKey>",
    "<Password><![CDATA[§]]></Password>",
    '<add key="SmtpPassword" value="§" />',
    "- name: DB_PASSWORD\n  value: §\n- name: PORT",
    '- name: STRIPE_KEY\n  value: "§"',
    '[{ "name": "API_TOKEN", "value": "§" }]',
    "password: |\n  §\nport: 80",
    "smtp:\n  pass: §\n",
    '{"auths": {"a": {"auth": "§"}}}',
    "Server=db;User Id=sa;Password=§;Encrypt=true",
    "requirepass §",
    "//npm.example.com/:_authToken=§",
    // Code
    'const stripeKey = "§";',
    "const password: string = `§`;",
    'os.environ["API_KEY"] = "§"',
    "define('DB_PASSWORD', '§');",
    'source.setPassword("§");',
    'requests.get(url, auth=("ann", "§"))',
    "CREATE USER ann IDENTIFIED BY '§';",
    "ALTER ROLE ann WITH PASSWORD '§';",
  ];
  test.each(forms)("%j", async (form) => {
    const [text, hidden] = [form.replaceAll("§", S), form.replace(/§+/, "[CREDENTIAL_1]")];
    expect(await hide(text)).toBe(hidden);
    expect(await hide(inJson(text))).toBe(inJson(hidden));
  });
});

test.each([
  "docker run -u 1000:1000 -p 8080:80 app; git push -u origin main; sort -u a:b; mkdir -p build/out; mysql -p shop",
  'SORT_KEY=createdAt2024 PUBLIC_KEY=Ab12Cd34Ef56 CACHE_KEY=Ab12Cd34Ef56 {"key": "PROJ-1234", "monkey": "Bonobo2024"}',
  "TOKEN_URL=https://example.com/oauth2 SECRET_NAME=prod-Db2024 PASSWORD_MIN_LENGTH=12 KEY_FILE=server2024.pem",
  "https://example.com/?key=user_12345&sort=name <token>${TOKEN}</token> <name>Ab12Cd34Ef56</name>",
  "- name: LOG_LEVEL\n  value: debug\n- name: DB_PASSWORD\n  valueFrom: vault",
  'const hashKey = sha256Hex(a); get("token", "string"); signKey: this.rsa2048Key',
  "DE89370400440532013001 XX89370400440532013000 order AB12 3456",
])("%j is left alone", async (text) => expect(await hide(text)).toBe(text));

test.each([
  "IBAN «DE89370400440532013000».",
  "«DE89 3704 0044 0532 0130 00» BIC",
  "«BE68 5390 0754 7034» from Ann",
  "«GB82 WEST 1234 5698 7654 32»",
  '{"iban":"«NO9386011117947»"}',
  "«fr1420041010050500013m02606»",
])("the IBAN in %j is hidden, and turned back", async (marked) => {
  const [masker, text] = [await new Sanitizer().newMasker(), marked.replace(/[«»]/g, "")];
  expect(masker.hide(text)).toBe(marked.replace(/«.*»/, "[IBAN_1]"));
  expect(masker.restore(masker.hide(text), false)).toBe(text);
});

test("IBANs have a switch of their own", async () => {
  expect(await hide("DE89370400440532013000", { iban: false })).toBe("DE89370400440532013000");
  expect(await hide("DE89370400440532013000", { card: false })).toBe("[IBAN_1]");
});

test("a long secret is found again where it has no label", async () => {
  const long = S.repeat(30);
  expect(await hide(`token=${long} and then ${long}`)).toBe("token=[CREDENTIAL_1] and then [CREDENTIAL_1]");
});

// Quadratic work on any of these would take minutes, and so pass the test's time limit.
test.each([
  "a_key=",
  "key_",
  "<password>",
  "<a ",
  "name: a ",
  '("aa", "',
  "mysql ",
  " -u a",
  "?key=",
  "https://a",
  "DE89 ",
  "aa: |\n  ",
  "ENV aa ",
  "token=a1b2c3d4 ",
])("300 KB of %j is no trouble", async (unit) => {
  expect(await hide(`ada@example.com\n${unit.repeat(300_000 / unit.length)}`)).toMatch(/^\[EMAIL_1\]\n/);
});
