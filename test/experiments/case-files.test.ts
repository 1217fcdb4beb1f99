import { join } from "node:path";
import { executor, sweep, workflow } from "troupe";
import { expect, test } from "vitest";
import { z } from "zod";
import { folderWith } from "../cli/support.ts";
import { newStore } from "../support/stores.ts";

/** The cases of a file, as its scorer gets them. */
async function read(name, content, input = undefined) {
  const graph = workflow("pass")
    .start(executor({ id: "pass", input, execute: () => 1 }))
    .build();
  const troupe = await newStore("embedded").client();
  const cases = [];
  const score = (result) => cases.push(result.case);
  await sweep(troupe, graph, { cases: join(folderWith({ [name]: content }), name), score, concurrency: 1 });
  return cases;
}

const CASES = [
  { id: "007", input: 'Zoë said "a, b; c"', expected: "1.50" },
  { id: "8", input: "two\nlines" },
];
const LINES = CASES.map((each) => JSON.stringify(each));
const csv = (d) => `id${d}input${d}expected\n007${d}"Zoë said ""a, b; c"""${d}1.50\n8${d}"two\nlines"${d}\n`;

test.each([
  ["a.jsonl", `\uFEFF${LINES.join("\r\n\r\n")}`],
  ["a.json", `${LINES.join(",\n")},\n`],
  ["a.json", `// mine\n${JSON.stringify(CASES, null, 2).replace(/\n]$/, ",\n]")}`],
  ["a.txt", JSON.stringify({ cases: CASES })],
  ["a.csv", csv(",")],
  ["a.csv", `\uFEFFsep=;\r\n${csv(";").replaceAll("\n", "\r\n")};;\r\n`],
  ["a.csv", `My "cases,,\n\n${csv(",").replace("id,input,expected", "ID, Input ,Expected,")}`],
  ["a.txt", Buffer.from(`\uFEFF${csv("\t")}`, "utf16le")],
])("%s, saved in way %#, gives the same cases", async (name, content) => {
  expect(await read(name, content)).toEqual(CASES);
});

test("columns are the input's fields, and are text unless the workflow's schema takes none", async () => {
  const schema = z.object({ zip: z.string(), count: z.number().optional(), rush: z.boolean() });
  expect(await read("a.csv", "zip,count,rush,expected\n10115,2,TRUE,x\n,,false,y", schema)).toEqual([
    { input: { zip: "10115", count: 2, rush: true }, expected: "x" },
    { input: { zip: "", rush: false }, expected: "y" },
  ]);
  expect(await read("a.csv", "input.q,expected.a,topic\n1,2,maths")).toEqual([
    { input: { q: "1" }, expected: { a: "2" }, topic: "maths" },
  ]);
  expect(await read("a.jsonl", '{"order": 12345678901234567890, "expected": null}')).toEqual([
    { input: { order: "12345678901234567890" }, expected: null },
  ]);
});

test.each([
  ["a.jsonl", '{"input": 1}\n\n{"input": tru}', /a\.jsonl:3: This is not valid JSON/],
  ["a.jsonl", '{"input": 1\n{"input": 2}', /a\.jsonl:2: .*begins at line 1/],
  ["a.jsonl", '{"input": 1}\n{"inptu": 2}', /a\.jsonl:2: This case has no input/],
  ["a.jsonl", '{"input": 1, "input": 2}', /a\.jsonl:1: .*"input" is given twice/],
  ["a.jsonl", '{"question": 1, "answer": 2}', /a\.jsonl:1: No case has an "input" or an "expected"/],
  ["a.json", '[\n{"input": 1},\n{"input": 2},', /a\.json:3: The list of cases is never closed/],
  ["a.json", '[\n{"input": 1},\n2]', /a\.json:3: A case is an object/],
  ["a.json", '[\n{"input": 1},\n{"input": "x"}]', /a\.json:3: The input of "pass"/],
  ["a.csv", "question,answer\n1,2", /a\.csv:1: No heading names/],
  ["a.csv", 'input,expected\n1,"a\nb"\n\n2,b,c', /a\.csv:5: Cell 3 has no heading/],
  ["a.csv", 'Title\ninput,expected\n1,a\n2,"b\n3,c', /a\.csv:4: A quoted cell in this row is never closed/],
  ["a.csv", "input;expected\n1;a\n1,5;b", /a\.csv:3: .*"1,5" is not JSON/],
  ["a.csv", "input,Input\n1,2", /"input" is given twice/],
  ["a.csv", Buffer.from("input,expected\n1,Zoë", "latin1"), /not UTF-8 text, at line 2/],
  ["a.csv", "input,expected\n", /has no cases/],
  ["a.csv", "input\n1\0", /a\.csv:2: It holds a NUL/],
  ["a.csv", "```csv\ninput\n1\n```", /Markdown fence/],
])("%s with fault %# is refused at its line", async (name, content, reason) => {
  await expect(read(name, content, z.number())).rejects.toThrow(reason);
});
