import { describe, expect, test } from "vitest";
import { decodePayload } from "../../actors/mqtt/payloads.ts";
import { folderWith } from "../cli/support.ts";
import { httpServer } from "../support/http-server.ts";
import { acted } from "./support.ts";

const WINDOWS = Buffer.from("Caf\xe9 \x805\n", "latin1");
const ID = "1234567890123456789";

describe("bytes in Windows-1252", () => {
  test("are refused as a command's output, and found by a search that names them", async () => {
    const workspace = folderWith({ "win.csv": WINDOWS, "wide.txt": Buffer.from("\uFEFFZoë", "utf16le") });
    const cat = (name) => acted("shell.run-command", { command: `cat ${name}` }, { workspace });
    expect((await cat("win.csv")).error).toMatchObject({
      code: "INVALID_OUTPUT",
      message: expect.stringContaining("not UTF-8"),
    });
    expect((await cat("wide.txt")).output.stdout).toBe("Zoë");
    const { output } = await acted("fs.grep", { pattern: "€5", glob: "*.csv", encoding: "latin1" }, { workspace });
    expect(output.matches).toEqual([{ path: "win.csv", line: 1, text: "Café €5" }]);
  });

  test("are read from a reply that declares them, and refused from any other", async () => {
    const meta = '<meta charset="windows-1252">';
    const replies = {
      "/declared": [200, "text/csv; charset=iso-8859-1", WINDOWS],
      "/page": [200, "text/html", Buffer.concat([Buffer.from(meta), WINDOWS])],
      "/bare": [200, "text/csv", WINDOWS],
      "/gone": [404, "text/plain", WINDOWS],
    };
    const { url } = await httpServer(({ path }, _, response) => {
      const [status, type, body] = replies[path];
      response.writeHead(status, { "content-type": type }).end(body);
    });
    const get = (path) => acted("http.get", { url: url + path });
    expect((await get("/declared")).output.body).toBe("Café €5\n");
    expect((await get("/page")).output.body).toBe(`${meta}Café €5\n`);
    expect((await get("/bare")).error.message).toContain("is not UTF-8 text, at line 1, column 4");
    expect((await get("/gone")).error.code).toBe("HTTP_FAILED");
  });
});

test("a long id stays exact in a model's JSON, a command's and an MQTT payload", async () => {
  const json = `{"id":${ID}}`;
  const providers = { own: { offline: true, generate: () => ({ text: json }) } };
  expect(
    (await acted("ai.structured", { prompt: "?", model: "own/m" }, { settings: { providers, provider: undefined } }))
      .output,
  ).toEqual({ id: ID });
  expect((await acted("cli.cli-tool", { bin: "echo", args: [json] })).output.id).toBe(ID);
  expect(decodePayload(Buffer.from(json), "auto")).toEqual({ id: ID });
  expect(() => decodePayload(Buffer.from('{"a":1,"a":2}'), "auto")).toThrow("gives a key twice");
});
