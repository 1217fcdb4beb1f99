const shellWord = (word: string) => (/^[\w@%+:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** A project's own copy is not on the PATH. */
const PROGRAM = /node_modules[\\/]\.bin[\\/]/.test(process.argv[1] ?? "") ? "npx troupe" : "troupe";

/** A command, ready to be pasted into a POSIX shell. */
export function commandLine(name: string, operands: string[] = [], flags: string[] = []): string {
  const dashed = operands.some((operand) => operand.startsWith("-"));
  const words = dashed ? [...flags, "--", ...operands] : [...operands, ...flags];
  return [PROGRAM, name, ...words.map(shellWord)].join(" ");
}
