import { expect, test } from "vitest";
import { CommandText } from "#actors/adapters";
import { fillCommand } from "../../actors/adapters/shell/fill.ts";

// These commands are only filled. None is run.
function fill(place, value) {
  const texts = place.split("§");
  return fillCommand(
    new CommandText(
      texts,
      texts.slice(1).map(() => value),
    ),
  );
}

test.each([
  ["sort §", "-okeep"],
  ['sort "§.txt"', "-okeep"],
  ["sort ''§", "--output=keep"],
  ["sort -r §", ["a", "-okeep"]],
  ["sort § -- a", "-okeep"],
  ["sort §", ["--", "-okeep"]],
  ["sudo -- sort §", "-okeep"],
  ["echo $(sort §)", "-okeep"],
  ["sh -c 'sort §'", "-okeep"],
  ["sh <<END\nsort §\nEND", "-okeep"],
  ["ssh § ls", "-oProxyCommand=x"],
  ["git log §", "--output=keep"],
  ["echo §", "-n"],
  ["printf §", "-v"],
  ["kill §", -1],
])("in %j, %j would be an option", (place, value) => {
  expect(() => fill(place, value)).toThrow("would be an option");
});

test.each([
  ["sort -- §", "-okeep"],
  ["sort ./§", "-okeep"],
  ["sort -§", "r"],
  ["git log --grep=§", "-x"],
  ["git commit -m §", "- a list"],
  ["grep -e § a", "-x"],
  ["sudo echo §", "- a list"],
  ["printf %s §", "-x"],
  ["seq § 5", -5],
  ["x=§", "-x"],
  ["sh -c 'printf %s \"$1\"' _ §", "-x"],
  ["§", ["ls", "-l"]],
  ["cat data/§", "a/b..c"],
  ["cat §", "../a"],
  ["python3 tool.py -c § -p §", "a; (b)"],
  ["python3 -c §", 'print("a")'],
  ["python3 -c 'import sys' §", "a; (b)"],
])("in %j, %j stays as it is", (place, value) => {
  expect(fill(place, value).shown).toContain(String([value].flat().at(-1)));
});

test.each([
  [`python3 -c "print('§')"`, "Ada Lovelace", "O'Brien"],
  [`node -e 'console.log(§)'`, 1.5, "process.exit()"],
  [`sqlite3 a.db "select * from t where id = §"`, 7, "1 or 1=1"],
  [`psql <<END\nselect * from t where name = '§'\nEND`, "a@example.com", "' or ''='"],
  [`awk '$1 == "§"' a`, "a b", '" || "'],
  [`sed 's/NAME/§/' a`, "Ada Lovelace", "R&D"],
])("in the code of %j, %j is a value and %j is refused", (place, plain, syntax) => {
  expect(fill(place, plain).shown).toContain(String(plain));
  expect(() => fill(place, syntax)).toThrow("would be code");
});

test("a value cannot change which file is meant", () => {
  expect(() => fill("cat data/§", "../keys")).toThrow("would lead out of");
  expect(() => fill("echo x > data/§/a", "..")).toThrow("would lead out of");
  expect(() => fill("ls §/old", "")).toThrow("absolute path");
  expect(() => fill("curl -d § http://127.0.0.1:1/", "@keys")).toThrow("send a file");
});
