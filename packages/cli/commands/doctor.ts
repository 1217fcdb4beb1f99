import { doctor as diagnose } from "#troupe";
import type { Finding } from "#host";
import type { Cli } from "../cli.ts";
import { EXIT } from "../exit-codes.ts";
import { loadOptionsOf, openOptionsOf, withFeatureFlags } from "../features/index.ts";
import { type NodeFlags, withNodeFlags } from "../flags/node.ts";
import { repeated } from "../flags/values.ts";
import { counted, table } from "../print/text.ts";

interface DoctorFlags extends NodeFlags {
  monitor?: string[];
  strict?: boolean;
}

function describe(checks: Finding[]): string {
  const rows = checks.flatMap(({ check, status, message, mend }) =>
    [...message.split("\n"), ...(mend ? [`To mend: ${mend}`] : [])].map((line, index) =>
      index === 0 ? [status === "ok" ? status : status.toUpperCase(), check, line] : ["", "", line],
    ),
  );
  const count = (wanted: Finding["status"]) => checks.filter(({ status }) => status === wanted).length;
  return `${table(rows)}\n\n${counted(count("fail"), "fault")}, ${counted(count("warn"), "warning")}.`;
}

async function examine(cli: Cli, files: string[], { devices, monitor, strict, ...flags }: DoctorFlags): Promise<void> {
  // The manifest goes in unread, so that its faults are among the findings.
  const [settings, load] = await Promise.all([openOptionsOf(flags, cli.output), loadOptionsOf(flags)]);
  const { checks } = await diagnose({ ...cli.store.options, ...settings, devices, monitor, files, load });
  const ok = checks.every(({ status }) => status === "ok" || (status === "warn" && !strict));
  cli.output.result({ ok, checks }, () => describe(checks));
  cli.exitCode = ok ? EXIT.done : EXIT.failed;
}

export function doctor(cli: Cli): void {
  withFeatureFlags(withNodeFlags(cli.command("doctor")), ["load"])
    .description("check Node, the store, the servers, devices and keys, and say how to mend each fault")
    .argument("[file...]", "workflows' files, which must load")
    .option("--monitor <url>", "a server's monitoring port, to read its sync setting from; repeatable", repeated)
    .option("--strict", "exit with code 1 on a warning too")
    .action((files: string[], flags: DoctorFlags) => examine(cli, files, flags));
}
