import { createHash } from "node:crypto";
import type { Package } from "./read.ts";

export interface Summary {
  files: number;
  bytes: number;
  /** Changes when any file of any package does. */
  fingerprint: string;
  licences: { licence: string; count: number }[];
  /** The names that are installed in more than one version. */
  duplicates: { name: string; versions: string[] }[];
  packages: Package[];
}

const LARGEST = 10;
const inOrder = new Intl.Collator("en", { numeric: true }).compare;

function groupBy(packages: Package[], field: "name" | "licence"): [string, Package[]][] {
  const groups = new Map(packages.map((each) => [each[field], [] as Package[]]));
  for (const each of packages) groups.get(each[field])?.push(each);
  return [...groups].sort(([a], [b]) => inOrder(a, b));
}

export function summarize(packages: Package[]): Summary {
  return {
    files: packages.reduce((total, { files }) => total + files, 0),
    bytes: packages.reduce((total, { bytes }) => total + bytes, 0),
    fingerprint: createHash("sha256")
      .update(packages.map(({ hash, path }) => `${hash}  ${path}\n`).join(""))
      .digest("hex"),
    licences: groupBy(packages, "licence")
      .map(([licence, group]) => ({ licence, count: group.length }))
      .sort((a, b) => b.count - a.count),
    duplicates: groupBy(packages, "name")
      .map(([name, group]) => ({ name, versions: [...new Set(group.map(({ version }) => version))].sort(inOrder) }))
      .filter(({ versions }) => versions.length > 1),
    packages,
  };
}

const counted = (count: number, noun: string) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const size = (bytes: number) => (bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`);

/** What a package says of itself must not steer the terminal. */
const plain = (text: string) => text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, "\uFFFD");

function section(title: string, rows: [string, string][]): string[] {
  const width = Math.max(...rows.map(([label]) => label.length));
  const lines = rows.map(([label, value]) => plain(`  ${label.padEnd(width)}  ${value}`));
  return rows.length > 0 ? ["", title, ...lines] : [];
}

export function toText({ packages, files, bytes, fingerprint, licences, duplicates }: Summary): string {
  const largest = packages.toSorted((a, b) => b.bytes - a.bytes).slice(0, LARGEST);
  const sections: Record<string, [string, string][]> = {
    Licences: licences.map(({ licence, count }) => [licence, String(count)]),
    "Duplicate versions": duplicates.map(({ name, versions }) => [name, versions.join(", ")]),
    Largest: largest.map(({ name, version, bytes }) => [`${name} ${version}`, size(bytes).padStart(8)]),
    Problems: packages.flatMap(({ path, problem }) => (problem ? [[path, problem]] : [])),
  };
  return [
    `${counted(packages.length, "package")}, ${counted(files, "file")}, ${size(bytes)}`,
    `Fingerprint ${fingerprint}`,
    ...Object.entries(sections).flatMap(([title, rows]) => section(title, rows)),
  ].join("\n");
}
