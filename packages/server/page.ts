import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, extname, join } from "node:path";
import { refusal } from "#troupe/internal";
import { refuseForeignHost } from "./access.ts";

export const PAGE_PATHS = ["/", "/console/*"];

const TYPES: Record<string, string> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".txt": "text/plain; charset=utf-8",
  ".svg": "image/svg+xml",
  ".woff2": "font/woff2",
};

/** The page loads nothing from elsewhere, runs no inline code, turns no text into markup, and cannot be framed. */
const POLICY = [
  "default-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join("; ");

const builtFolder = () =>
  join(dirname(createRequire(import.meta.url).resolve("troupe/package.json")), "dist/packages/console");

/** The console's own files. They hold no data, so they need no token. */
export async function servePage(request: Request, token: string | undefined): Promise<Response> {
  const refused = refuseForeignHost(request, token);
  if (refused) return refused;
  const { pathname } = new URL(request.url);
  const name = pathname === "/" ? "index.html" : (/^\/console\/([\w-]+\.\w+)$/.exec(pathname)?.[1] ?? "");
  const type = TYPES[extname(name)];
  const bytes = type && (await readFile(join(builtFolder(), name)).catch(() => undefined));
  if (!type || !bytes) return refusal(404, "NOT_FOUND", "The console has no such file.");
  const headers = {
    "content-type": type,
    // A font's name has its hash in it.
    "cache-control": name.endsWith(".woff2") ? "max-age=31536000, immutable" : "no-cache",
    "content-security-policy": POLICY,
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
  };
  return new Response(bytes, { headers });
}
