import { describe, expect, test } from "vitest";
import { FormattedText, isTruthy, parseTemplate, referencesOf, render, Texts } from "./index.ts";

const data = {
  input: new Texts({ tier: "gold", count: "12", empty: "" }),
  steps: {
    grade: {
      output: new FormattedText("yes", "<yes>"),
      data: { score: 0.25, tags: ["a", "b"], by: { z: 1, a: null } },
    },
    "fact-check": { output: "fine" },
  },
  big: 1_000_000,
};

const rendered = (source) => render(parseTemplate(source), data);

describe("a Go template", () => {
  test.each([
    ["plain <b> & }} text", "plain <b> & }} text"],
    ["{{ .input.tier }}|{{.input.absent}}|{{ .input.constructor }}", "gold||"],
    ["{{ .steps.grade.data.score }} {{ .steps.grade.data.absent }}", "0.25 <no value>"],
    ["{{ .steps.grade.data.tags }} {{ .steps.grade.data.by }}", "[a b] map[a:<nil> z:1]"],
    ['{{ eq .input.tier "gold" }} {{ eq .input.tier "a" "b" }} {{ ne 1 2 }}', "true false true"],
    ['{{ if eq .input.tier "x" }}1{{ else if .input.empty }}2{{ else }}3{{ end }}', "3"],
    [
      '{{ lt (index .steps.grade.data "score") 0.5 }} {{ ge 2 2.0 }} {{ gt "b" "a" }} {{ le 3 -1 }}',
      "true true true false",
    ],
    ['{{ .big | int | printf "%d" }} {{ .input.count | float64 | lt 11.5 }} {{ int 2.9 }}', "1000000 true 2"],
    ['{{ and 1 0 (index .absent "x") }} {{ or .input.empty "other" }} {{ not .absent }}', "0 other true"],
    ['{{ len .steps.grade.data.tags }} {{ len "é" }} {{ len .input }}', "2 2 3"],
    [
      "{{ range $i, $tag := .steps.grade.data.tags }}{{ $i }}={{ $tag }}{{ . }}{{ $.big }};{{ end }}",
      "0=aa1000000;1=bb1000000;",
    ],
    [
      "{{ range $key, $_ := .steps.grade.data.by }}{{ $key }}{{ end }}{{ range .absent }}x{{ else }}none{{ end }}",
      "aznone",
    ],
    ["{{ range 5 }}{{ if eq . 1 }}{{ continue }}{{ end }}{{ if eq . 3 }}{{ break }}{{ end }}{{ . }}{{ end }}", "02"],
    [
      "{{ with .steps.grade.data }}{{ .score }}{{ end }}{{ with .absent }}x{{ else with .big }}{{ . }}{{ end }}",
      "0.251000000",
    ],
    ["{{ $n := 1 }}{{ if true }}{{ $n = 2 }}{{ $n := 3 }}{{ end }}{{ $n }}", "2"],
    ["a \n {{- /* }} gone */ -}} \n b {{- 3 -}} c {{-3}}", "ab3c -3"],
    ['{{ "a\\t\\"\\u00e9}}" }}{{ `\\n` }}{{ \'a\' }} {{ 0x10 }} {{ 1e-7 }}', 'a\t"é}}\\n97 16 1e-07'],
    [
      '{{ printf "%5.2f|%-4s|%03d|%q|%v|%x|%t|%%|%+d|%.2s" 3.14159 "a" -7 "b" .steps.grade.data.tags 255 true 1 "xyz" }}',
      ' 3.14|a   |-07|"b"|[a b]|ff|true|%|+1|xy',
    ],
    ['{{ print 1 2 "a" 3 }}{{ println "b" 4 }}', "1 2a3b 4\n"],
    ['{{ html "<a&>" }} {{ js "it\'s <" }} {{ urlquery "a b&c!" }}', "&lt;a&amp;&gt; it\\'s \\u003C a+b%26c%21"],
    ['{{ slice "hello" 1 3 }} {{ slice .steps.grade.data.tags 1 }} {{ index .steps.grade.data.tags 0 }}', "el [b] a"],
    ['{{ join .steps.grade.data.tags ", " }} {{ .steps.grade.data.tags | join "+" }}', "a, b a+b"],
    ['{{ (index .steps "fact-check").output }} {{ .steps.fact-check.output }}', "fine fine"],
    [
      '{{ define "twice" }}{{ . }}{{ . }}{{ end }}{{ template "twice" .input.tier }}{{ block "b" 1 }}{{ . }}{{ end }}',
      "goldgold1",
    ],
    ['{{ .steps.grade.output }} {{ eq .steps.grade.output "yes" }} {{ len .steps.grade.output }}', "<yes> true 3"],
  ])("renders %j", (source, expected) => {
    expect(rendered(source)).toBe(expected);
  });

  test.each([
    ["a\nb {{ .x", 'this "{{" has no "}}" (line 2, column 3'],
    ["{{ }}", "this action is empty"],
    ["{{ upper .x }}", 'there is no function "upper" (line 1, column 4'],
    ["{{ input.topic }}", "A path starts with a dot: .input"],
    ["{{ if .x }}a", "this {{ if }} has no {{ end }}"],
    ["a{{ end }}", "this {{ end }} closes nothing (line 1, column 2"],
    ["{{ if .x }}{{ else }}{{ else }}{{ end }}", "one too many"],
    ["{{ if }}{{ end }}", "a value is missing"],
    ['{{ .x == "a" }}', 'To compare, write "eq A B"'],
    ["{{ eq .x 'gold' }}", "write a string in double quotes"],
    ['{{ eq .x "gold }}', "this string is not closed"],
    ["{{ eq .x }}", "eq takes at least 2 arguments, not 1"],
    ["{{ not eq .x 1 }}", "eq takes at least 2 arguments, not 0"],
    ["{{ .a .b }}", "takes no arguments"],
    ["{{ (len .a }}", 'this "(" has no ")"'],
    ["{{ if 1 }}{{ $a := 1 }}{{ end }}{{ $a }}", "the variable $a is not declared"],
    ["{{ break }}", "must stand in a range"],
    ['{{ template "a" }}', 'no template "a" is defined'],
    [`{{ ${"(".repeat(5000)} }}`, "more than 100 deep"],
    ["{{ if 1 }}".repeat(5000), "more than 100 deep"],
  ])("refuses %#", (source, message) => {
    expect(() => parseTemplate(source)).toThrow(message);
  });

  test.each([
    ["x\n {{ .steps.other.data.x }}", "cannot read .data, since .steps.other is a missing value (line 2, column 5"],
    ["{{ .input.tier.x }}", "since .input.tier is text"],
    ["{{ lt .input.count 3 }}", "lt: cannot compare text with a number. Convert the text with int or float64"],
    ['{{ index .absent "a" }}', 'index: cannot look up "a" in a missing value'],
    ["{{ index .steps.grade.data.tags 2 }}", "2 is out of range"],
    ["{{ int .input.tier }}", '"gold" is not a number'],
    ['{{ printf "%d" 1.5 }}', "%d cannot print 1.5"],
    ["{{ range .input.tier }}{{ end }}", "cannot range over text"],
    ["{{ range 1000000000 }}{{ end }}", "more than 1000000 operations"],
    ['{{ $a := "x" }}{{ range 99 }}{{ $a = print $a $a }}{{ end }}', "past 16 MiB"],
    ['{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}', "more than 100 deep"],
  ])("fails on %j", (source, message) => {
    expect(() => rendered(source)).toThrow(message);
  });

  test("tells what it reads", () => {
    const source =
      '{{ index .steps "a-b" "output" }}{{ range .input.x }}{{ .y }}{{ $.steps.c }}{{ else }}{{ len .z }}{{ end }}';
    const paths = referencesOf(parseTemplate(source)).map(({ path }) => path.join("/"));
    expect(paths).toEqual(["steps/a-b/output", "input/x", "steps/c", "z"]);
  });

  test("is falsy as a condition in four ways", () => {
    expect(["", " False\n", "0", "NO", "<no value>", "off", "0.0"].map(isTruthy)).toEqual([
      false,
      false,
      false,
      false,
      true,
      true,
      true,
    ]);
  });
});
