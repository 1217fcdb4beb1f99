import { randomBytes, X509Certificate } from "node:crypto";
import { copyFile, mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { isIP } from "node:net";
import { join } from "node:path";
import { HUB, quote, TroupeError } from "#core";
import { readmitBoard, retireBoard } from "#runtime";
import { sessionOf, type Troupe } from "../troupe.ts";
import { addLogin, loginsFileIn, removeLogin, standingOf } from "./logins.ts";

interface Hub {
  /** The folder that deploy/make-secrets.sh has made. */
  secrets: string;
  /** Opens the hub's store, or says how to name it. */
  open: () => Promise<Troupe>;
}

const LEAF_PORT = 7422;
/** These stand where a domain's name does in JetStream's own subjects. */
const RESERVED = [HUB, "API", "ACK", "FC", "EVENT", "SNAPSHOT"];

const invalid = (problem: string) => new TroupeError("INVALID_ARGUMENT", problem);

/** NATS reads a value that begins with a digit as a number. */
const newPassword = () => `p${randomBytes(24).toString("hex")}`;

const folderOf = (secrets: string, board: string) => join(secrets, "boards", board);

function checkBoardName(name: string): void {
  if (!/^[A-Za-z][\w-]{0,63}$/.test(name))
    throw invalid(`A board's name is a letter and then up to 63 letters, digits, - or _, which ${quote(name)} is not.`);
  if (RESERVED.includes(name)) throw invalid(`No board can be called ${quote(name)}.`);
}

/** Gives `HOST:PORT`. A board would refuse a server whose certificate does not have the name. */
function leafAddress(given: string, certificate: X509Certificate): string {
  const [, bracketed, named, port = LEAF_PORT] = /^(?:\[([\d:a-f]+)\]|([\w.-]+))(?::(\d{1,5}))?$/i.exec(given) ?? [];
  const host = bracketed ?? named;
  if (host === undefined) throw invalid(`--hub takes HOST or HOST:PORT, with commas between, and not ${quote(given)}.`);
  if (!(isIP(host) ? certificate.checkIP(host) : certificate.checkHost(host)))
    throw invalid(`The servers' certificate does not name ${quote(host)}. Add it with deploy/make-secrets.sh.`);
  return `${bracketed === undefined ? host : `[${host}]`}:${port}`;
}

function boardFiles(board: string, namespace: string, addresses: string[], login: string) {
  const nodePassword = newPassword();
  const urls = addresses.map((address) => `tls://${login}@${address}`);
  return {
    "leaf.env": [
      "# /etc/troupe/leaf.env, for troupe-nats@leaf.",
      // In quotes, since NATS would read a name such as `on` as something else.
      `NATS_NAME='${quote(board)}'`,
      "NATS_LISTEN=127.0.0.1:4222",
      "NATS_TLS_CA=/etc/troupe/ca.pem",
      `NATS_HUB_URLS='${JSON.stringify(urls)}'`,
      `NATS_NODE_PASSWORD=${nodePassword}`,
    ],
    "node.env": [
      "# /etc/troupe/node.env, for troupe-node. Add your files and flags to the arguments, and any providers' keys.",
      `TROUPE_ARGUMENTS="node --name ${board}"`,
      "TROUPE_NATS=nats://127.0.0.1:4222",
      `TROUPE_NAMESPACE=${namespace}`,
      "TROUPE_USER=node",
      `TROUPE_PASSWORD=${nodePassword}`,
    ],
  };
}

/** Makes a board's login, and the files that go onto the board. `addresses` are where it finds the hub. */
export async function enroll(hub: Hub, board: string, namespace: string, addresses: string[]) {
  const { secrets } = hub;
  checkBoardName(board);
  if (!/^[\w.-]+$/.test(namespace)) throw invalid("A fleet's namespace may hold letters, digits, dots, - and _.");
  const standing = await standingOf(secrets, board);
  if (standing === "enrolled")
    throw new TroupeError("FILE_EXISTS", `${quote(board)} is enrolled. To give it a new login, retire it first.`);
  const certificate = new X509Certificate(await readFile(join(secrets, "server.pem")));
  const password = newPassword();
  const leafAddresses = addresses.map((address) => leafAddress(address.trim(), certificate));
  if (standing === "retired") await readmit(await hub.open(), board);

  const folder = folderOf(secrets, board);
  await mkdir(folder, { recursive: true, mode: 0o700 });
  await copyFile(join(secrets, "ca.pem"), join(folder, "ca.pem"));
  const login = `${(await import("#nats")).accountOf(board)}:${password}`;
  for (const [name, lines] of Object.entries(boardFiles(board, namespace, leafAddresses, login)))
    await writeFile(join(folder, name), `${lines.join("\n")}\n`, { mode: 0o600 });
  // Last, so that an enrolment which is cut short can be repeated.
  await addLogin(secrets, namespace, board, password);
  return { name: board, folder, logins: loginsFileIn(secrets) };
}

/** With no `secrets`, the hub's servers have logins of the operator's own making, which are left to the operator. */
export async function retire({ secrets, open }: Pick<Hub, "open"> & Partial<Hub>, board: string) {
  const troupe = await open();
  const standing = secrets === undefined ? "unknown" : await standingOf(secrets, board);
  const { env } = sessionOf(troupe);
  if (board === env.domains?.own && env.domains.border.isHub) throw invalid("The hub is no board.");
  const isListed = (await env.fleet.refresh()).some(({ domain }) => domain === board);
  if (env.domains?.border.isHub && standing === "unknown" && !isListed && !(await env.fleet.isRetired(board)))
    throw new TroupeError("UNKNOWN_DOMAIN", `No board called ${quote(board)} is enrolled, or has reported to the hub.`);

  const dropped = await retireBoard(env, board);
  if (secrets === undefined) return { name: board, dropped };
  checkBoardName(board);
  await removeLogin(secrets, board);
  await rm(folderOf(secrets, board), { recursive: true, force: true });
  return { name: board, dropped, logins: loginsFileIn(secrets) };
}

export const readmit = (troupe: Troupe, board: string): Promise<void> => readmitBoard(sessionOf(troupe).env, board);
