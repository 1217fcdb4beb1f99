import fc from "fast-check";
import { tool } from "troupe";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { Sanitizer } from "#models";
import { KEY, modelServer } from "../support/model-servers.ts";
import { MODELS, runAgent, runCall } from "./support.ts";

const hide = async (text, options?) => (await new Sanitizer(options).newMasker()).hide(text);

/** Put together here, so that no scanner takes this file for a leak. */
const made = (start, length) => start + "aB3x".repeat(length / 4);
const API_KEY = made("sk-proj-", 24);

describe("what is found, marked here by «»", () => {
  test.each(
    Object.entries({
      CREDENTIAL: [
        ...[API_KEY, made("sk-ant-api03-", 40), made("ghp_", 36), made("xoxb-", 20), made("AIza", 36)].map(
          (key) => `Use «${key}».`,
        ),
        `«${"AKIA".padEnd(20, "Q7")}» is the id`,
        `«${made("eyJ", 20)}.${made("eyJ", 20)}.${made("", 20)}»`,
        `«${["BEGIN", "END"].map((word) => `-----${word} RSA PRIVATE KEY-----`).join("\nMIIE\n")}» and so on`,
        "Authorization: Basic «dXNlcjpwYXNz»",
        "curl -H 'X: Bearer «abc123.def456»'",
        "postgres://app:«p@ss»@example.com/db",
        "DB_PASSWORD=«swordfish» npm start",
        "password: «swordfish»",
        "My password is «hunter2».",
        "Log in with password «Tr0ub4dor&3», please.",
        "password: «Tr0ub4dor&3» retries=2",
        "Cookie: «session=abc123; theme=dark»",
        "mysql --password «hunter2» db",
        "AWS_SECRET_ACCESS_KEY=«wJalr/K7MDENG+bPxRf»",
        "https://example.com/?access_token=«a1b2c3»&page=2",
        '{"apiKey": "«two words»", "n": 1}',
        String.raw`"{\"password\":\"«hunter2»\"}"`,
      ],
      EMAIL: [
        "Ask «ada.l+x@mail.example.co.uk».",
        "'«o'neil@example.com»'",
        "<«zoë@bücher.de»>",
        String.raw`"To:\n«ada@example.com»"`,
        "?to=«ada%40example.com»",
        "请联系«ada@example.com»谢谢",
      ],
      IP: [
        "At «10.0.0.12».",
        "http://«203.0.113.7»:8080/x",
        "«192.168.1.0»/24",
        "host-«10.1.2.3»",
        "[«2001:db8::8a2e:370:7334»]:443",
        "addr:«fe80::1»: down",
        "«::ffff:10.0.0.1»",
      ],
      HOSTNAME: [
        "On «db-1.prod.internal».",
        "https://«wiki.corp»/a",
        "«printer.local»:631",
        "«api.default.svc.cluster.local»",
        "«git.corp.example.com»",
        "ssh root «NAS.LAN»",
      ],
      PHONE: [
        "«+1 415 555 0132».",
        "«(415) 555-0132»",
        "«415-555-0132»",
        "«+44 (0)20 7946 0958»",
        "«020 7946 0958»",
        "«+4915123456789»",
        "«01 99 00 12 34»",
        '{"phone": "«4155550132»"}',
      ],
      CARD: ["«4111 1111 1111 1111» 123", "«5555-5555-5555-4444»", "card «378282246310005».", "«3782 822463 10005»"],
    }).flatMap(([label, texts]) => texts.map((text) => [label, text])),
  )("%s (%#)", async (label, text) => {
    expect(await hide(text.replace(/[«»]/g, ""))).toBe(text.replace(/«[^]*»/, `[${label}_1]`));
  });
});

test.each([
  "v1.2.3, 10.15.7, version 1.2.3.4, v10.0.0.1, 1.2.3.4.5, lib-4.1.2.3.jar, Chrome/120.0.0.0, pkg==1.2.3.4, 10.0.19045.3803",
  "2024-01-15, 15.01.2024, 01/02/2024, 2024-01-15T10:30:00+05:30, 10:30:45, 20240115103045, 1705314600000, 2024-01-15 10:30",
  "index.ts README.md archive.tar.gz .env.local settings.local.json logo@2x.png react@18.2.0 @types/node rc.local",
  "https://example.com/a/b?c=1 https://docs.github.com/internal git@github.com:a/b.git localhost:3000",
  "4111 1111 1111 1112, 1234567890, 1,234,567.89, 3.4111111111111111, 978-3-16-148410-0, +12345678.90, 00:1a:2b:3c:4d:5e",
  "550e8400-e29b-41d4-a716-446655440000 9fceb02d0ae598e95dc970b74767f19372d61af8 risk-assessment-for-the-quarter",
  "std::vector a[100::2] jdk.internal.misc threading.local() this.local",
  '"jsonwebtoken": "^9.0.2", function check(token: string): void { use({ apiKey: this.#key }) }',
  "const token = getToken(); password: string; apiKey: process.env.API_KEY, max_tokens: 4096, token = other",
  '{"nextPageToken": "CAoQAA12", "password": "${DB_PASSWORD}"} The secret is patience. A bearer instrument. Password: see the vault',
])("%s is left alone", async (text) => expect(await hide(text)).toBe(text));

test("kinds can be switched off, and rules added", async () => {
  const text = `ada@example.com 10.0.0.1 order ord-12 PROD.PAY.MASTER ${API_KEY}`;
  const rules = [
    { name: "order", pattern: /ORD-\d+/i },
    { name: "dataset name", pattern: String.raw`(?<= )[A-Z]+(\.[A-Z]+){2}` },
  ];
  expect(await hide(text, { email: false, rules })).toBe(
    "ada@example.com [IP_1] order [ORDER_1] [DATASET_NAME_1] [CREDENTIAL_1]",
  );
  expect(await hide(text, false)).toBe(text);
  expect(await hide("ada@example.com", { filter: (hidden) => hidden.toLowerCase() })).toBe("[email_1]");
});

test("a rule that spans a credential does not bring it back", async () => {
  const masker = await new Sanitizer({ rules: [{ name: "note", pattern: "<.*>" }] }).newMasker();
  expect(masker.restore(masker.hide(`<🙂 ${API_KEY} b>`, { role: "system" }), false)).toBe("<🙂 [CREDENTIAL_1] b>");
});

test("any text from a user comes back as it was, lookalikes of placeholders too", async () => {
  const sanitizer = new Sanitizer();
  const words = [
    "ada@example.com",
    "[EMAIL_1]",
    "[IP_2]",
    "[CREDENTIAL_1]",
    "token=a1b2c3",
    '"',
    "10.0.0.1",
    "a.lan",
    "phone ",
    "4155550132",
    "+1 ",
    " ",
    ".",
    "\\n",
    "\0",
    "[",
    "é",
  ];
  const roundTrip = fc.asyncProperty(fc.array(fc.constantFrom(...words), { maxLength: 14 }), async (parts) => {
    const masker = await sanitizer.newMasker();
    expect(masker.restore(masker.hide(parts.join("")), false)).toBe(parts.join(""));
  });
  await fc.assert(roundTrip, { seed: 4, numRuns: 500 });
});

// Quadratic work on any of these would take minutes, and so pass the test's time limit.
test.each([
  "a",
  "a.",
  "a-",
  "1",
  "1.",
  "1 ",
  "+1",
  "a:",
  "a@",
  "sk-",
  "eyJ-",
  "token=",
  'password="',
  "://a:",
  "bearer ",
  " ",
  "\\",
  "-----BEGIN PRIVATE KEY-----",
])("300 KB of %j is no trouble", async (unit) => {
  const rules = [{ name: "runaway", pattern: /(a+)+!/ }];
  expect(await hide(`ada@example.com\n${unit.repeat(300_000 / unit.length)}`, { rules })).toMatch(/^\[EMAIL_1\]\n/);
});

describe.each(["openai", "anthropic"])("through %s", (provider) => {
  test("nothing planted reaches the server, and tools, tokens and the reply get the real values", async () => {
    const record = {
      email: "grace@example.com",
      phone: "4155550132",
      card: "4111111111111111",
      host: "db.internal",
      password: "hunter2",
    };
    const sent = [];
    const tools = [
      tool({
        name: "find",
        description: "Asks 10.9.8.7.",
        run: () => ({ ...record, log: `Tried hunter2 and ${KEY}.` }),
      }),
      tool({
        name: "send",
        input: z.object({ to: z.email(), sms: z.string() }),
        run: (args) => void sent.push(args),
      }),
    ];
    const server = await modelServer(provider, [
      { toolCalls: [{ name: "find", arguments: { who: "[EMAIL_2]" } }] },
      { toolCalls: [{ name: "send", arguments: { to: "[EMAIL_3]", sms: "[PHONE_1]" } }] },
      "Sent to [EMAIL_3] with [CREDENTIAL_1], not [CREDENTIAL_3] or [EMAIL_9] [",
    ]);
    let streamed = "";
    const options = { model: MODELS[provider], instructions: "Sign as desk@example.com.", tools };
    const settings = { ...server.settings, tokens: ({ delta }) => (streamed += delta) };
    const { output } = await runAgent(options, `Find ada@example.com, using ${API_KEY}.`, settings);

    const received = JSON.stringify(server.requests.map(({ body }) => body));
    for (const planted of [...Object.values(record), "@example.com", "10.9.8.7", API_KEY, KEY])
      expect(received).not.toContain(planted);
    expect(sent).toEqual([{ to: record.email, sms: record.phone }]);
    expect([output, streamed]).toEqual(
      Array(2).fill(`Sent to grace@example.com with ${API_KEY}, not [CREDENTIAL_3] or [EMAIL_9] [`),
    );
  });
});

test("a value with quotes in it leaves structured output valid", async () => {
  const sanitizer = { rules: [{ name: "title", pattern: 'The "\\w+"' }] };
  const settings = { ...scriptedModel([{ json: { title: "[TITLE_1]" } }]).settings, sanitizer };
  expect((await runAgent({ output: z.object({ title: z.string() }) }, 'Read The "Book".', settings)).output).toEqual({
    title: 'The "Book"',
  });
});

test("a given history is hidden too, and its arguments stay JSON", async () => {
  const model = scriptedModel(["Fine."]);
  const toolCalls = [{ id: "1", name: "pay", arguments: '{"card":4111111111111111,"password":"open sesame"}' }];
  const messages = [
    { role: "user", content: [{ type: "text", text: "From 10.0.0.1" }] },
    { role: "assistant", content: "", toolCalls },
  ];
  await runCall({ messages }, model.settings);
  expect(model.calls[0].messages[0].content).toEqual([{ type: "text", text: "From [IP_1]" }]);
  expect(JSON.parse(model.calls[0].messages[1].toolCalls[0].arguments)).toEqual({
    card: "[CARD_1]",
    password: "[CREDENTIAL_1]",
  });
});

test("words in a public URL's path are no key", async () => {
  const url = "https://example.com/blog/sk-learn-guide-for-beginners";
  expect(await hide(url)).toBe(url);
});
