import { X509Certificate } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import { decodeText } from "#io";
import { type CredentialResolver, type ModelConfig, type Provider, routeOf, systemCredentials } from "#models";
import { configOf, resolverOf } from "../models/settings.ts";
import type { OpenOptions } from "../open-options.ts";
import { type Finding, findingsOf } from "./finding.ts";

const SOON_MS = 30 * 86_400_000;
const { ok, warn, fail, failure } = findingsOf("keys");

export function checkExpiry(what: string, ends: Date): Finding {
  const [left, day] = [ends.getTime() - Date.now(), ends.toISOString().slice(0, 10)];
  const mend = "Renew it. For the servers of deploy/, run make-secrets.sh again, and reload them.";
  if (left < 0) return fail(`${what} expired on ${day}.`, mend);
  return left < SOON_MS ? warn(`${what} expires on ${day}.`, mend) : ok(`${what} holds until ${day}.`);
}

/** A file that cannot be used at all is reported by the attempt to connect. */
function inspect(path: string | undefined, judge: (path: string) => Finding | undefined): Finding | never[] {
  try {
    return (path === undefined ? undefined : judge(path)) ?? [];
  } catch {
    return [];
  }
}

const readText = (path: string) => decodeText(readFileSync(path), path);

/** Of a bundle, the one that lasts longest. */
function certificateExpiry(path: string): Finding {
  const certificates = readText(path).match(/-----BEGIN CERTIFICATE-----[^]+?-----END CERTIFICATE-----/g);
  const ends = (certificates ?? []).map((text) => Date.parse(new X509Certificate(text).validTo));
  return checkExpiry(`The authority ${path}`, new Date(Math.max(...ends)));
}

function credsExpiry(path: string): Finding | undefined {
  const claims = /^\s*eyJ[\w-]+\.([\w-]+)/m.exec(readText(path))?.[1] ?? "";
  const { exp } = JSON.parse(Buffer.from(claims, "base64url").toString()) as { exp?: unknown };
  return typeof exp === "number" ? checkExpiry(`The credentials file ${path}`, new Date(exp * 1000)) : undefined;
}

function exposure(path: string): Finding | undefined {
  if (process.platform === "win32" || !(statSync(path).mode & 0o004)) return undefined;
  return warn(`Every user may read ${path}.`, "Take that right away, with chmod o-r.");
}

export function checkKeyFiles({ tls, creds }: OpenOptions): Finding[] {
  const ownExpiry = (path: string) =>
    checkExpiry(`The certificate ${path}`, new Date(new X509Certificate(readText(path)).validTo));
  return [
    inspect(tls?.ca, certificateExpiry),
    inspect(tls?.cert, ownExpiry),
    inspect(tls?.key, exposure),
    inspect(creds, credsExpiry),
    inspect(creds, exposure),
  ].flat();
}

async function keyOf({ credential = [], apiKey }: Provider, resolve: CredentialResolver) {
  if (apiKey) return { name: "its apiKey", key: apiKey };
  for (const name of [credential].flat()) {
    const key = (await resolve(name))?.trim();
    if (key) return { name, key };
  }
  return undefined;
}

const isLocal = ({ baseUrl = "" }: Provider) => /^https?:\/\/(localhost|127(\.\d+){3}|\[::1\])([:/]|$)/i.test(baseUrl);

/** The provider that --provider or --model leads to. */
function chosenIn(config: ModelConfig): string | undefined {
  if (config.provider === undefined && config.model === undefined) return undefined;
  return routeOf(config, {}, { model: config.model ?? "any" }).name;
}

async function checkProviders(config: ModelConfig, resolve: CredentialResolver): Promise<Finding[]> {
  const chosen = chosenIn(config);
  const findings: Finding[] = [];
  for (const [name, provider] of config.providers) {
    const found = await keyOf(provider, resolve);
    const [wanted] = [provider.credential ?? []].flat();
    const inCloud = name === chosen && !provider.offline && !isLocal(provider);
    if (found && /[^\x21-\x7e]|^["'].*["']$/.test(found.key)) {
      const problem = `The key of ${name}, in ${found.name}, holds quotes, blanks or characters that no key has.`;
      findings.push((name === chosen ? fail : warn)(problem, "Set it again, to the bare key."));
    } else if (found) findings.push(ok(`The key of ${name} is in ${found.name}.`));
    else if (name === chosen && wanted) {
      const mend = `Set the variable ${wanted}, or store that name in the keyring under the service troupe.`;
      findings.push(fail(`There is no key for ${name}.`, mend));
    }
    if (inCloud && !config.allowCloud)
      findings.push(fail(`Calls to ${name} leave this machine, which is not allowed.`, "Give --allow-cloud."));
  }
  const none = chosen
    ? `The provider ${chosen} needs no key.`
    : "No model provider has a key. Local models and the mock need none.";
  return findings.length > 0 ? findings : [ok(none)];
}

/** It sends no key anywhere, so it cannot tell that one has been revoked. */
export async function checkModelKeys(options: OpenOptions): Promise<Finding[]> {
  try {
    return await checkProviders(configOf(options), resolverOf(options) ?? systemCredentials);
  } catch (error) {
    return [failure(error, "Correct that setting; docs/models.md lists them.")];
  }
}
