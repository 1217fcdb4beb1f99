import { load } from "troupe";
import { describe, expect, test } from "vitest";
import { compiled } from "../../files/stored-source.ts";
import { httpServer } from "../../support/http-server.ts";
import { calling, fileOf, pipeline, play, role } from "./support.ts";
import * as teams from "./support.ts";

describe("a source that an earlier release stored still compiles", () => {
  test("with the graph that it had, in which a step did not wait for what it reads", async () => {
    const reader = { role: "c", dependsOn: ["b"], inputs: { text: "{{ .steps.a.output }}" } };
    const team = pipeline([{ role: "a" }, { role: "b" }, reader]);
    const joinsOf = ({ shape }) => JSON.stringify(shape).match(/"from":\["step:/g)?.length ?? 0;
    expect(joinsOf(await compiled("teams", team, { team: "crew" }))).toBe(0);
    expect(joinsOf(await compiled("teams", team, { team: "crew", ordersReads: true }))).toBe(1);
    expect(joinsOf(await load(fileOf(team)))).toBe(1);
  });
});

const ID = "1234567890123456789";

test("a team's template prints a long id, and refuses to round it", async () => {
  const runWith = async (output) =>
    (await teams.play(teams.pipeline([{ role: "a" }], { output }), ["ok"], { input: { id: ID } })).run;
  expect((await runWith('{{ printf "%d" .input.id }}')).output).toBe(ID);
  expect(JSON.stringify(await runWith("{{ int .input.id }}"))).toContain("would lose digits");
});

test.each([
  ["DELETE", "/orders/{{ .input.id }}", {}, undefined],
  ["DELETE", "/orders/{{ .input.id }}.json", { id: "" }, undefined],
  ["DELETE", "/orders?id={{ .input.id }}", {}, undefined],
  ["GET", "/orders/{{ urlquery .input.id }}", {}, undefined],
  ["GET", "/orders/{{ urlquery .input.id }}", { id: ".." }, undefined],
  ["get", "/orders?lang={{ .input.lang }}", {}, "/orders?lang="],
  ["POST", "/orders{{ with .input.id }}/{{ . }}{{ end }}", {}, "/orders"],
  ["DELETE", "/orders/{{ .input.id }}", { id: 0 }, "/orders/0"],
])("a team's %s of %s with %j asks for %s", async (method, path, input, sent) => {
  const { url, requests } = await httpServer();
  const team = pipeline([{ role: "a" }], { roles: [role("a", { tools: [{ name: "t", method, url: url + path }] })] });
  const { promptsOf } = await play(team, [calling("t", {}), "done"], { input });
  expect(requests[0]?.path).toBe(sent);
  expect(promptsOf("a")[1]).toMatch(sent ? /^ok$/ : /^Error: .*cannot stand in/);
});
