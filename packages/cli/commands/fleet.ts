import type { Command } from "commander";
import { enroll, readmit, retire, sessionOf } from "#host";
import { makeHub } from "#runtime";
import { TroupeError } from "#troupe";
import type { Cli } from "../cli.ts";
import { describeFleet } from "../print/fleet.ts";
import { counted, printable } from "../print/text.ts";
import type { StoreFlags } from "../store.ts";

const DEFAULT_SECRETS = "deploy/secrets";
const SECRETS_HELP = "the folder that deploy/make-secrets.sh has made";

const openHub =
  ({ store }: Cli, why: string) =>
  () => {
    if (store.onNats) return store.open();
    throw new TroupeError("INVALID_ARGUMENT", `${why}, so give --nats or TROUPE_NATS, with a login there.`);
  };

const reloadAdvice = (logins: string) => `Give the hub's servers ${logins}, and have them reload it`;

interface EnrollFlags {
  hub: string;
  secrets: string;
}

async function enrollBoards(cli: Cli, names: string[], flags: EnrollFlags, command: Command) {
  const namespace = command.optsWithGlobals<StoreFlags>().namespace ?? (process.env.TROUPE_NAMESPACE || "default");
  const hub = { secrets: flags.secrets, open: openHub(cli, "The hub must be told that a retired board is back") };
  const boards: Awaited<ReturnType<typeof enroll>>[] = [];
  for (const name of names) {
    boards.push(await enroll(hub, name, namespace, flags.hub.split(",")));
    cli.output.note(`Enrolled ${name}.`);
  }
  cli.output.result(boards, () =>
    [
      `${reloadAdvice(boards[0]?.logins ?? "")} twice: NATS opens a new account fully only at the second.`,
      ...boards.map(({ name, folder }) => `Copy the files in ${folder} to /etc/troupe on ${name}.`),
    ].join("\n"),
  );
}

async function retireBoard(cli: Cli, name: string, flags: { secrets: string; keepLogin?: boolean }) {
  const open = openHub(cli, "Retiring a board changes the hub's store");
  const done = await retire({ secrets: flags.keepLogin ? undefined : flags.secrets, open }, name);
  cli.output.result(done, () =>
    [
      printable(`Retired ${name}, and dropped ${counted(done.dropped, "message")} that waited for it.`),
      `${done.logins ? reloadAdvice(done.logins) : "Remove its login from the hub's servers"}: that ends its link.`,
    ].join("\n"),
  );
}

export function fleet(cli: Cli): void {
  const command = cli
    .command("fleet")
    .description("list every node of every domain, offline ones too; enroll or retire a board")
    .action(async () => {
      const nodes = (await (await cli.store.openExisting())?.fleet()) ?? [];
      cli.output.result(nodes, () => describeFleet(nodes));
    });

  command
    .command("enroll")
    .description("make a board's login and configuration")
    .argument("<name...>", "each board's name, which is also that of its domain and its node")
    .requiredOption("--hub <addresses>", "where the board finds the hub's servers: HOST[:PORT], with commas between")
    .option("--secrets <dir>", SECRETS_HELP, DEFAULT_SECRETS)
    .action((names: string[], flags: EnrollFlags, own: Command) => enrollBoards(cli, names, flags, own));
  command
    .command("retire")
    .description("shut a board out, and drop what waits for it")
    .argument("<name>", "the board's name")
    .option("--secrets <dir>", SECRETS_HELP, DEFAULT_SECRETS)
    .option("--keep-login", "change no file, for servers that are not set up from deploy/")
    .action((name: string, flags: { secrets: string; keepLogin?: boolean }) => retireBoard(cli, name, flags));
  command
    .command("readmit")
    .description("take a retired board back, where it has kept its login")
    .argument("<name>", "the board's name")
    .action(async (name: string) => {
      await readmit(await openHub(cli, "This changes the hub's store")(), name);
      cli.output.result({ name }, () => printable(`${name} is listed again from its next report.`));
    });
  command
    .command("init")
    .description("make this domain the hub, if it is not called hub")
    .action(async () => {
      const hub = await makeHub(sessionOf(await openHub(cli, "A hub is a domain on NATS")()).env);
      cli.output.result({ hub }, () => printable(`${hub} is the hub. Restart its nodes.`));
    });
}
