import { expect } from "vitest";

const TICK_MS = 100;

/** Opens an address with the page's clock stopped, so that a slow machine cannot stretch the time between two clicks. */
export async function withStoppedClock(page, address) {
  const posts = [];
  const underWay = new Set();
  page.on("request", (request) => {
    const { pathname } = new URL(request.url());
    if (request.method() === "POST") posts.push(decodeURIComponent(pathname.replace("/api/runs/", "")));
    if (!pathname.endsWith("/events")) underWay.add(request);
  });
  for (const end of ["requestfinished", "requestfailed"]) page.on(end, (request) => underWay.delete(request));
  await page.clock.install({ time: Date.now() - 86_400_000 });
  await page.clock.pauseAt(Date.now());
  await page.goto(address);

  /** Lets time pass, a tick at a time, and stops within a tick of the condition's coming true. */
  async function until(condition) {
    async function check() {
      if (underWay.size > 0) return false;
      if (await condition()) return underWay.size === 0;
      await page.clock.runFor(TICK_MS);
      return false;
    }
    await expect.poll(check, { interval: 5, timeout: 120_000 }).toBe(true);
  }

  async function middleOf(locator) {
    const { x, y, width, height } = await locator.boundingBox();
    return [x + width / 2, y + height / 2];
  }

  /** Waits until the page has loaded all that it will, and a button takes clicks. Gives its place. */
  async function steady(button) {
    let ticks = 0;
    await until(async () => (ticks = (await button.isVisible()) && (await button.isEnabled()) ? ticks + 1 : 0) > 3);
    return middleOf(button);
  }

  return {
    /** The requests that have changed something, as `RUN/ACTION`. */
    posts,
    until,
    steady,
    middleOf,
    seen: (locator) => until(() => locator.isVisible()),
    click: async (button) => page.mouse.click(...(await steady(button))),
  };
}
