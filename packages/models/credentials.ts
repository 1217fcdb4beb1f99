import { rememberSecret, service } from "#core";
import { atMost } from "#io";

/** Gives the secret of that name, such as `OPENAI_API_KEY`. It is asked at every call, and nothing is stored. */
export type CredentialResolver = (name: string) => string | undefined | Promise<string | undefined>;

const KEYRING_SERVICE = "troupe";
/** Long enough to unlock a keyring that asks. */
const KEYRING_TIMEOUT_MS = 15_000;

async function fromKeyring(name: string): Promise<string | undefined> {
  if (process.env.TROUPE_KEYRING === "off") return undefined;
  try {
    const { AsyncEntry } = await import("@napi-rs/keyring");
    return (await atMost(KEYRING_TIMEOUT_MS, new AsyncEntry(KEYRING_SERVICE, name).getPassword())) ?? undefined;
  } catch {
    // The package is optional, and a server seldom has a keyring.
    return undefined;
  }
}

/** The operating system's keyring, under the service `troupe`, and then the environment. */
export const systemCredentials: CredentialResolver = async (name) => {
  const secret = (await fromKeyring(name)) || process.env[name];
  rememberSecret(secret);
  return secret;
};

export const credentials = service<CredentialResolver>({ name: "troupe.credentials", create: () => systemCredentials });
