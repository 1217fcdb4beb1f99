import { readFileSync, writeFileSync } from "node:fs";
import { inspect } from "node:util";
import { describe, expect, test } from "vitest";
import { errand, expectToWork, newAuthority, newOperator, opened, refusalOf, serverWith } from "./support.ts";

const SECRET = "hun/ter#2%";

async function expectRefusal(options, code, message, secret = SECRET) {
  const error = await refusalOf(options);
  expect(error).toMatchObject({ code, message: expect.stringMatching(message) });
  expect(inspect(error, { depth: 9 })).not.toContain(secret);
}

describe("logging in", () => {
  test("with a user and password, as options or in any of the addresses", async () => {
    const { url } = await serverWith({ config: `authorization { user: ann, password: "${SECRET}" }` });
    await expectToWork({ nats: url, user: "ann", password: SECRET });
    await expectToWork({ nats: [url, url.replace("//", `//ann:${SECRET}@`)] });
    await expectToWork({ nats: url.replace("//", `//ann:${encodeURIComponent(SECRET)}@`) });
    await expectRefusal({ nats: url, user: "bob", password: SECRET }, "ACCESS_DENIED", /refused the user and password/);
    await expectRefusal({ nats: url }, "ACCESS_DENIED", /needs credentials/);
  });

  test("with a token, whose refusal is named though another server is down", async () => {
    const [{ url }, down] = [await serverWith({ config: "authorization { token: right }" }), await serverWith()];
    await down.kill();
    await expectToWork({ nats: [down.url, url], token: "right" });
    await expectRefusal({ nats: [url, down.url], token: SECRET }, "ACCESS_DENIED", `${url} refused the token`);
  });

  test("with a credentials file, however it was saved", async () => {
    const { config, creds, credsText } = newOperator();
    const { url: nats } = await serverWith({ config });
    await expectToWork({ nats, creds: creds() });
    await expectToWork({ nats, creds: creds(`\uFEFF${credsText().replaceAll("\n", "\r\n").trim()}`) });

    const text = credsText({ exp: 1000 });
    const [seed] = /^SU\w+/m.exec(text);
    await expectRefusal({ nats, creds: creds(text) }, "ACCESS_DENIED", /refused the credentials file/, seed);
    await expectRefusal({ nats, creds: newOperator().creds() }, "ACCESS_DENIED", /refused the credentials file/);
    const cut = seed.slice(0, -4);
    await expectRefusal({ nats, creds: creds(text.replace(seed, cut)) }, "INVALID_ARGUMENT", /JWT and seed/, cut);
    await expectRefusal({ nats, creds: text }, "INVALID_ARGUMENT", /path of the credentials file/, seed);
    await expectRefusal({ nats, creds: `${creds()}.gone` }, "FILE_NOT_FOUND", /user.creds.gone does not exist/);
  });

  test("again after credentials have expired, once their file is renewed", { tags: "slow" }, async () => {
    const { config, creds, credsText } = newOperator();
    const { url } = await serverWith({ config });
    const exp = Math.ceil(Date.now() / 1000) + 6;
    const { troupe, warnings } = await opened({ nats: url, creds: creds(credsText({ exp })) });
    await expect.poll(() => warnings.join()).toMatch(/no longer accepts these credentials/);
    creds();
    await troupe.host(errand);
    expect(await (await troupe.start(errand, 1)).output()).toBe(2_000_000);
  });

  test("as a user with just the permissions that the manual lists, or with too few", async () => {
    const user = (name, subjects) =>
      `{ user: ${name}, password: p, permissions: { publish: ${JSON.stringify(subjects)}, subscribe: ["troupe.shop.>", "_INBOX.>", "$JS.ACK.>"] } }`;
    const users = [user("ann", ["troupe.shop.>", "$O.TROUPE_shop.>", "$JS.>"]), user("bob", ["troupe.shop.>"])];
    const { url } = await serverWith({ config: `authorization { users: [${users}] }` });
    const options = { nats: url, namespace: "shop", password: "p" };
    expect((await expectToWork({ ...options, user: "ann" })).warnings).toEqual([]);
    await expectRefusal({ ...options, user: "bob" }, "ACCESS_DENIED", /\$JS\.API/);
  });

  test("to an account without JetStream", async () => {
    const { url } = await serverWith({ config: "accounts { plain { users: [{ user: ann, password: p }] } }" });
    await expectRefusal({ nats: url, user: "ann", password: "p" }, "NO_JETSTREAM", /account/);
  });
});

describe("TLS", () => {
  test("a run completes over mutual TLS", async () => {
    const { ca, issue, serverConfig } = newAuthority();
    const { url } = await serverWith({ config: serverConfig({ verify: true }) });
    await expectToWork({ nats: url, tls: { ca, ...issue("node") } });
  });

  test("PEM files and credentials are read as PowerShell saves them", async () => {
    const { ca, issue, serverConfig } = newAuthority();
    const operator = newOperator();
    const { url } = await serverWith({ config: `${operator.config}\n${serverConfig({ verify: true })}` });
    const inUtf16 = (path) => {
      writeFileSync(`${path}.txt`, `\uFEFF${readFileSync(path, "utf8").replaceAll("\n", "\r\n")}`, "utf16le");
      return `${path}.txt`;
    };
    const { cert, key } = issue("node");
    const tls = { ca: inUtf16(ca), cert: inUtf16(cert), key: inUtf16(key) };
    await expectToWork({ nats: url, creds: inUtf16(operator.creds()), tls });
  });

  test("a node without a certificate, or with a stranger's, is refused", async () => {
    const { ca, serverConfig } = newAuthority();
    const { url } = await serverWith({ config: serverConfig({ verify: true }) });
    await expectRefusal({ nats: url, tls: { ca } }, "TLS_FAILED", /needs a client certificate/);
    const tls = { ca, ...newAuthority().issue("stranger") };
    await expectRefusal({ nats: url, tls }, "TLS_FAILED", /refused the client certificate .*stranger.pem/);
  });

  test("a server must have a trusted certificate for its address", async () => {
    const { ca, serverConfig } = newAuthority();
    const { url } = await serverWith({ config: serverConfig() });
    await expectToWork({ nats: url.replace("nats:", "tls:"), tls: { ca } });
    await expectRefusal({ nats: url }, "TLS_FAILED", /not trusted.*authority/);
    await expectRefusal({ nats: url, tls: { ca: newAuthority().ca } }, "TLS_FAILED", /not trusted/);

    const misnamed = await serverWith({ config: serverConfig({ host: "DNS:localhost" }) });
    await expectRefusal({ nats: misnamed.url, tls: { ca } }, "TLS_FAILED", /not trusted.*127\.0\.0\.1/);
  });

  test("asking for it never falls back to plain text", async () => {
    const { url } = await serverWith();
    await expectRefusal({ nats: url, tls: {} }, "TLS_FAILED", /does not offer TLS/);
    await expectRefusal({ nats: url.replace("nats:", "tls:") }, "TLS_FAILED", /does not offer TLS/);
  });
});

test("faulty options and files are named before any connection is made", async () => {
  const server = await serverWith();
  await server.kill();
  const { ca, issue } = newAuthority();
  const [{ cert, key }, other] = [issue("node"), issue("other")];
  const keyText = readFileSync(key, "utf8");
  for (const [options, message, code = "INVALID_ARGUMENT"] of [
    [{ password: SECRET }, /user and password together/],
    [{ token: SECRET, user: "ann", password: SECRET }, /only one of/],
    [{ token: "" }, /token must be text/],
    [{ replicas: 0 }, /from 1 to 5/],
    [{ replicas: 2.5 }, /from 1 to 5/],
    [{ nats: `nats://ann:${SECRET}` }, /address 1 is not/],
    [{ nats: `${server.url},` }, /address 2 is not/],
    [{ nats: server.url.replace("nats:", "http:") }, /address 1 is not/],
    [{ tls: true }, /tls must be/],
    [{ tls: { cert } }, /cert and tls.key together/],
    [{ tls: { ca: key } }, /authority file .* does not hold a PEM certificate/],
    [{ tls: { cert, key: cert } }, /key file .* does not hold a PEM key/],
    [{ tls: { cert, key: other.key } }, /other.key is not the key of .*node.pem/],
    [{ tls: { cert, key: keyText } }, /path of the TLS key file/],
    [{ tls: { ca: `${ca}.gone` } }, /authority.pem.gone does not exist/, "FILE_NOT_FOUND"],
  ]) {
    await expectRefusal({ nats: server.url, ...options }, code, message);
    await expectRefusal({ nats: server.url, ...options }, code, message, keyText.split("\n")[1]);
  }
});
