import { settleEdits, type StagedEdit, stagedEdits, type Verdicts } from "#troupe";
import { quote } from "#troupe/internal";
import type { Cli } from "../cli.ts";
import { EXIT } from "../exit-codes.ts";
import { printable, table } from "../print/text.ts";

/** Tabs are part of the code that is shown. */
const shownDiff = ({ diff }: StagedEdit) => diff.replace(/[^\n\t]+/g, printable);

const nameOf = ({ id, version }: StagedEdit) => `${id}@${version}`;

const summary = (edits: StagedEdit[]) => table(edits.map(({ id, status, kind, path }) => [id, status, kind, path]));

const isOpen = ({ status }: StagedEdit) => status === "pending" || status === "conflict";

async function showOrSettle(cli: Cli, id: string, verdicts: Verdicts): Promise<void> {
  const { output, store } = cli;
  const { apply, reject } = verdicts;
  await store.run(id);
  const troupe = await store.open();
  const settles = (apply ?? reject) !== undefined;
  const began = Date.now();
  const edits = await (settles ? settleEdits(troupe, id, verdicts) : stagedEdits(troupe, id));
  const open = edits.filter(isOpen);
  output.result(edits, () => {
    if (edits.length === 0) return printable(`Run ${quote(id)} has staged no edits.`);
    return [summary(edits), ...(settles ? [] : open.map(shownDiff))].join("\n\n").replace(/\n\n\n(?=--- )/g, "\n\n");
  });

  const conflicts = open.filter(({ status, settledAt = 0 }) => status === "conflict" && settledAt >= began);
  for (const { path } of conflicts)
    output.note(`Conflict: ${quote(path)} changed after it was staged, and is left alone.`);
  if (conflicts.length > 0) cli.exitCode = EXIT.failed;
  if (!settles && open.length > 0 && !output.json) {
    output.note(
      `Settle them with --apply or --reject. This applies the versions that are shown:\n  ${store.commandLine("edits", id)} --apply ${open.map(nameOf).join(" ")}`,
    );
  }
}

export function edits(cli: Cli): void {
  cli
    .command("edits")
    .description("show the edits that a run has staged, or settle them")
    .argument("<id>", "the run's id")
    .option("--apply [edit...]", "make these edits, by id, ID@VERSION or path (default: all the others)")
    .option("--reject [edit...]", "drop these edits, by id or path (default: all the others)")
    .action((id: string, { apply, reject }: Verdicts) => showOrSettle(cli, id, { apply, reject }));
}
