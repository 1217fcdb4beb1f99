import { statSync } from "node:fs";
import type { Workflow } from "#core";
import { type Document, FileError, onDisk, Problems, readDocuments, type Source, valueAt } from "#formats/common";
import type { Host } from "../host.ts";
import type { LoadOptions } from "../load-options.ts";
import { compileDocuments, formatOf } from "./compile.ts";

interface Group {
  file: string;
  documents: Document[];
  problems: Problems;
}

/** The files of a format that spans several belong together. Any other stands alone. */
async function groupsOf(host: Host, files: readonly string[]): Promise<Group[]> {
  const groups = new Map<unknown, Group>();
  const read: Group[] = [];
  for (const file of new Set(files)) {
    const problems = new Problems();
    read.push({ file, problems, documents: await readDocuments(file, problems) });
  }
  const spanning = read.map(({ documents }) => formatOf(host, documents)).find((format) => format?.spansFiles);
  for (const each of read) {
    const format = formatOf(host, each.documents) ?? spanning;
    const key = format?.spansFiles ? format : each;
    const group = groups.get(key);
    if (!group) groups.set(key, each);
    group?.documents.push(...each.documents);
    group?.problems.add(each.problems);
  }
  return [...groups.values()];
}

export async function formatNameOf(host: Host, files: readonly string[]): Promise<string | undefined> {
  // A pipe can be read only once, and that is for loading it.
  if (!files.every((file) => statSync(onDisk(file), { throwIfNoEntry: false })?.isFile())) return undefined;
  const [first] = await groupsOf(host, files);
  return first && formatOf(host, first.documents)?.name;
}

/** Each workflow that these files hold, with the file that names it, or else the first that it came from. */
export async function loadDataFiles(
  host: Host,
  files: readonly string[],
  options: LoadOptions,
  purpose: Source["purpose"],
): Promise<{ file: string; workflow: Workflow }[]> {
  const loaded = [];
  const errors: FileError[] = [];
  for (const { file, documents, problems } of await groupsOf(host, files)) {
    try {
      const workflows = await compileDocuments(host, documents, { file, options, purpose, problems });
      const fileOf = ({ name }: Workflow) =>
        documents.find(({ value }) => valueAt(value, ["metadata", "name"]) === name)?.file;
      loaded.push(...workflows.map((workflow) => ({ file: fileOf(workflow) ?? file, workflow })));
    } catch (error) {
      if (!(error instanceof FileError)) throw error;
      errors.push(error);
    }
  }
  // A lone error keeps its class.
  if (errors.length === 1) throw errors[0] as FileError;
  if (errors.length > 0) throw new FileError(errors.flatMap(({ problems }) => problems));
  return loaded;
}
