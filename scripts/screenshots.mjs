// Photographs the console for docs/console.md. Given a folder, it puts every page there instead: light and dark, wide
// and narrow.
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { launchBrowser } from "./browser.mjs";
import { startNatsServer } from "./nats-server.mjs";
import { setScene } from "./screenshots/scene.mjs";

const LOOKS = {
  light: { colorScheme: "light", viewport: { width: 1280, height: 800 } },
  dark: { colorScheme: "dark", viewport: { width: 1280, height: 800 } },
  "light-narrow": { colorScheme: "light", viewport: { width: 390, height: 844 } },
  "dark-narrow": { colorScheme: "dark", viewport: { width: 390, height: 844 } },
};
const IN_DOCS =
  /^(run|runs|failed|conversation|inbox|fork|sweep|nodes)-light$|^(live|compare)-dark$|^question-dark-narrow$/;

const ANN = encodeURIComponent("actor:support/ann");

const press = (name) => (page) => page.getByRole("button", { name, exact: true }).last().click();

const [given] = process.argv.slice(2);
const folder = given ?? fileURLToPath(new URL("../docs/images", import.meta.url));
const workspace = mkdtempSync(join(tmpdir(), "troupe-scene-"));
const [server, browser] = await Promise.all([startNatsServer(), launchBrowser()]);
mkdirSync(folder, { recursive: true });

async function photograph(scene) {
  const pages = await Promise.all(
    Object.entries(LOOKS).map(async ([look, options]) => {
      const page = await browser.newPage({ ...options, locale: "en-GB", timezoneId: "UTC", reducedMotion: "reduce" });
      page.on("pageerror", (error) => console.error(error));
      page.on("console", (message) => message.type() === "error" && console.error(message.text()));
      return { look, page };
    }),
  );

  /** `open` brings a page to the moment, and `shown` is text that is there by then. */
  async function shoot(name, path, shown, { open } = {}) {
    const wanted = pages.filter(({ look }) => given || IN_DOCS.test(`${name}-${look}`));
    for (const { page } of wanted) {
      await page.goto("about:blank");
      await page.goto(`${scene.url}/#/${path}`);
      await open?.(page);
    }
    for (const { look, page } of wanted) {
      await page.getByText(shown).first().waitFor({ state: "attached" });
      await page.locator(".badge").waitFor();
      await page.waitForFunction("!document.querySelector('.loading, [aria-busy=true]') && document.fonts.ready");
      const fullPage = given ? !open : /^(live|inbox|sweep|compare)$/.test(name);
      await page.screenshot({ path: join(folder, `${name}-${look}.png`), fullPage });
    }
  }

  const step = `runs/notes-2.4?at=${scene.written}`;
  await shoot("live", "runs/notes-2.5", "is writing");
  await shoot("runs", "runs", "notes-2.5");
  await shoot("run", step, "All its fields");
  await shoot("question", "runs/notes-2.4.1", "Channels");
  await shoot("failed", "runs/refund-7744", "422");
  await shoot("retry", "runs/refund-7744", "Budget", { open: press("Retry") });
  await shoot("erase", "runs/notes-2.4", "Also erase", { open: press("Erase") });
  await shoot("batch", "runs/invoices-december", "of 40 done");
  await shoot("stranded", "runs/patrol-north", "troupe node");
  await shoot("actors", "runs?actors=true", "ann-with-policy");
  await shoot("conversation", `runs/${ANN}`, "All its fields");
  await shoot("fork-turn", `runs/${ANN}`, "Add a param", { open: press("Fork this turn") });
  await shoot("compare-turns", `compare?a=${ANN}&b=${ANN}-with-policy`, "Unused goods");
  await shoot("inbox", "inbox", "storedBytes");
  await shoot("fork", step, "Add a param", { open: press("Fork from here") });
  await shoot("compare", "compare?a=notes-2.4&b=notes-2.4-friendly", "Open it in B");
  await shoot("sweeps", "sweeps", "tone-and-model");
  await shoot("sweep", "sweeps/tone-and-model", "Variant");
  await shoot("cases", "sweeps/triage-rules", "gift card");
  await shoot("nodes", "nodes", "header:17");
  await Promise.all(pages.map(({ page }) => page.close()));
}

try {
  const scene = await setScene(server.url, workspace);
  await photograph(scene).finally(scene.close);
} finally {
  await Promise.all([browser.close(), server.stop()]);
  rmSync(workspace, { recursive: true });
}
