import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { serve } from "@hono/node-server";
import { serveStatic } from "@hono/node-server/serve-static";
import { build } from "esbuild";
import { Hono } from "hono";
import { getCookie, setCookie } from "hono/cookie";
import { parse } from "hono/utils/cookie";
import { open } from "troupe";
import { chatHandler } from "troupe/server";
import { support } from "./agent.ts";
import { standIn } from "./stand-in.ts";

const { PORT = "3000", DATA = ".troupe/support-chat", MODEL } = process.env;
const models = MODEL
  ? { model: MODEL, allowCloud: true }
  : { model: "stand-in/script", providers: { "stand-in": standIn } };
const troupe = await open({ data: DATA, ...models });
await troupe.host(support); // This also picks up the replies that a crash cut short.

const chat = chatHandler(troupe, support, {
  // The access check. Each visitor has chats of their own; a real shop would use its signed-in customer.
  conversation(request, chatId) {
    const { visitor = "" } = parse(request.headers.get("cookie") ?? "");
    return /^[\da-f-]{36}$/.test(visitor) ? `${visitor}/${chatId}` : undefined;
  },
});

const [page, bundle] = [join(import.meta.dirname, "page"), join(DATA, "public")];
await build({
  entryPoints: ["index.html", "main.tsx"].map((name) => join(page, name)),
  loader: { ".html": "copy", ".woff2": "file" },
  outdir: bundle,
  bundle: true,
  minify: true,
});

const app = new Hono()
  .all("/api/chat/*", (c) => chat(c.req.raw))
  .get("/", (c, next) => {
    if (!getCookie(c, "visitor"))
      setCookie(c, "visitor", randomUUID(), { httpOnly: true, sameSite: "Lax", maxAge: 30 * 86_400 });
    return next();
  })
  .use(serveStatic({ root: bundle }));

serve({ fetch: app.fetch, hostname: "127.0.0.1", port: Number(PORT) }, ({ port }) =>
  console.log(`http://127.0.0.1:${port}`),
);
