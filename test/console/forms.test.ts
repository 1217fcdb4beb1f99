// @module-tag slow
import { executor, workflow } from "troupe";
import { serveApi } from "troupe/server";
import { expect, test } from "vitest";
import { z } from "zod";
import { BACKENDS } from "../support/stores.ts";
import { buttonOn, served, shows, useBrowser } from "./support.ts";

const visit = useBrowser();
const groupOn = (page, name) => page.getByRole("group", { name: new RegExp(`^${name}`) });
const send = (page) => buttonOn(page, "Send answer").click();
const alertsOn = (page) => expect.poll(() => page.getByRole("alert").allInnerTexts());

/** The inbox with one question. With `apart`, its server is not the node, and so has only the schema's JSON form. */
async function asked(schema, { backend = "embedded", apart = false } = {}) {
  const ask = executor({ id: "ask", execute: (_, ctx) => ctx.ask("Well?", { schema }) });
  const asking = workflow("asking").start(ask).build();
  const { store, troupe } = await served([asking], { backend });
  const run = await troupe.start(asking, null);
  const server = apart ? await store.client({ http: 0 }) : troupe;
  if (apart) serveApi(server);
  const page = await visit(`${server.http.url}/#/inbox`, { expected: /status of 400/, timezoneId: "Europe/Berlin" });
  return { run, page };
}

test("what is emptied, unticked or left out does not come back as its default", async () => {
  const { run, page } = await asked(
    z.object({
      days: z.array(z.enum(["mon", "tue"])).default(["mon"]),
      tags: z.array(z.string()).default(["new"]),
      note: z.string().default("Hello"),
      owner: z.string().nullable().default("Ann"),
      limit: z.number().nullable().default(5),
      count: z.number().default(3),
      size: z.enum(["s", "m"]).optional(),
      colour: z.enum(["a", "b", "c", "d", "e", "f"]).nullable().default("c"),
      gift: z.object({ wrap: z.boolean().default(true), sender: z.string().default("Me") }).optional(),
      card: z.object({ words: z.string() }).optional(),
      address: z.object({ city: z.string(), floor: z.int() }).default({ city: "Ulm", floor: 2 }),
      kept: z.string().default("one\r\ntwo"),
    }),
  );
  await page.getByLabel("mon").uncheck();
  for (const name of ["tags", "note", "owner", "limit", "count", "city"]) await page.getByLabel(name).fill("");
  await page.getByLabel("m", { exact: true }).check();
  await groupOn(page, "size").getByLabel("Not set").check();
  await page.getByLabel("colour").selectOption("Not set");
  await page.getByLabel("sender").fill("You");
  await page.getByRole("checkbox", { name: "gift" }).uncheck();
  await page.getByLabel("words").fill("Cheers");
  await send(page);
  await alertsOn(page).toEqual(["count needs a value."]);
  await page.getByLabel("count").fill("0");
  await send(page);

  expect(await run.output()).toStrictEqual({
    ...{ days: [], tags: [], note: "", owner: null, limit: null, count: 0, colour: null },
    ...{ card: { words: "Cheers" }, address: { city: "", floor: 2 }, kept: "one\r\ntwo" },
  });
});

test.each(BACKENDS)(
  "%s: dates, long integers, unions and lists of objects have fields of their own",
  async (backend) => {
    const LONG = "1234567890123456789";
    const { run, page } = await asked(
      z.object({
        due: z.date(),
        seen: z.iso.datetime(),
        day: z.iso.date(),
        serial: z.bigint(),
        count: z.number(),
        pay: z.discriminatedUnion("by", [
          z.object({ by: z.literal("card"), digits: z.string() }),
          z.object({ by: z.literal("bank"), iban: z.string() }),
        ]),
        width: z.union([z.number(), z.literal("auto")]),
        code: z.union([z.number(), z.string()]),
        items: z.array(z.object({ sku: z.string(), amount: z.int().default(1) })),
      }),
      { backend, apart: true },
    );
    const texts = { due: "2031-07-01T12:30", seen: "2031-01-01T12:30", day: "2031-02-03", serial: LONG, count: LONG };
    for (const [name, text] of Object.entries(texts)) await page.getByLabel(name, { exact: true }).fill(text);
    await page.getByRole("radio", { name: "card" }).check();
    await page.getByLabel("digits").fill("4242");
    await page.getByRole("radio", { name: "bank" }).check();
    await page.getByLabel("iban").fill("DE02");
    await page.getByRole("radio", { name: "auto" }).check();
    await page.getByRole("radio", { name: "Text" }).check();
    await page.getByRole("textbox", { name: "code" }).fill("007");
    for (const sku of ["a", "b", "c"]) {
      await buttonOn(page, "Add to items").click();
      await page.getByLabel("sku").last().fill(sku);
    }
    await page.getByLabel("amount").last().fill("3");
    await buttonOn(page, "Remove item 2 of items").click();
    await send(page);
    await alertsOn(page).toEqual(["count has a number so long that it would lose digits."]);
    await page.getByLabel("count").fill("2");
    await send(page);

    expect(await run.output()).toStrictEqual({
      ...{ due: new Date("2031-07-01T10:30:00Z"), seen: "2031-01-01T11:30:00Z", day: "2031-02-03" },
      ...{ serial: BigInt(LONG), count: 2, pay: { by: "bank", iban: "DE02" }, width: "auto", code: "007" },
      items: [
        { sku: "a", amount: 1 },
        { sku: "c", amount: 3 },
      ],
    });
  },
);

test.each(BACKENDS)(
  "%s: a refusal stands at its field, and a late one comes back with what was typed",
  async (backend) => {
    const { run, page } = await asked(
      z
        .object({
          n: z.string().min(3).meta({ title: "Full name" }),
          stays: z.array(z.object({ nights: z.int().max(7).meta({ title: "Nights" }) })).default([{ nights: 1 }]),
          code: z.string().refine((code) => code.endsWith("7"), "The check digit is wrong; look at the card"),
          from: z.date(),
          how: z.union([z.object({ train: z.string() }), z.object({ car: z.string() })]),
        })
        .refine(({ n }) => n !== "Nobody", "This guest is not known"),
      { backend, apart: true },
    );
    const typed = { "Full name": "Nobody", Nights: "7", code: "123", from: "2031-07-01T12:30" };
    for (const [name, text] of Object.entries({ ...typed, "Full name": "Al", Nights: "9" }))
      await page.getByLabel(name).fill(text);
    await page.getByRole("radio", { name: "car" }).check();
    await page.getByRole("textbox", { name: "car" }).fill("Van");
    await send(page);
    await alertsOn(page).toEqual(["Full name needs at least 3 characters.", "Nights must be at most 7."]);
    const name = page.getByLabel("Full name");
    const describe = (field) => [
      field.matches(":focus[aria-invalid=true]"),
      field.ariaDescribedByElements[0].textContent,
    ];
    expect(await name.evaluate(describe)).toEqual([true, "Full name needs at least 3 characters."]);

    for (const [name, text] of Object.entries(typed)) await page.getByLabel(name).fill(text);
    await send(page);
    for (const reloads of [false, true]) {
      if (reloads) await page.reload();
      await alertsOn(page).toEqual(["code: The check digit is wrong; look at the card", "This guest is not known"]);
      await expect.poll(() => page.getByRole("article").count()).toBe(1);
      for (const [name, text] of Object.entries(typed)) expect(await page.getByLabel(name).inputValue()).toBe(text);
    }
    await name.fill("Alba");
    await page.getByLabel("code").fill("127");
    await send(page);
    expect(await run.output()).toEqual({
      ...{ n: "Alba", stays: [{ nights: 7 }], code: "127" },
      ...{ from: new Date("2031-07-01T10:30:00Z"), how: { car: "Van" } },
    });
  },
);

test("a run's input is refused at its field too, and may hold a date", async () => {
  const input = z.object({ on: z.date(), seats: z.int().min(1, "Book a seat").meta({ title: "Seats" }) });
  const book = workflow("book")
    .start(executor({ id: "book", input, execute: (booking) => booking }))
    .build();
  const { troupe, url } = await served([book]);
  const page = await visit(url, { expected: /status of 400/, timezoneId: "UTC" });
  await buttonOn(page, "Start a run").click();
  for (const [name, text] of Object.entries({ on: "2031-07-01T12:30", Seats: "0", Id: "r" }))
    await page.getByLabel(name, { exact: true }).fill(text);
  await buttonOn(page, "Start").click();
  await alertsOn(page).toEqual(["Seats: Book a seat"]);
  await page.getByLabel("Seats").fill("2");
  await buttonOn(page, "Start").click();
  await shows(page.getByRole("heading", { level: 1 }), /^r$/);
  expect(await troupe.run("r").output()).toEqual({ on: new Date("2031-07-01T12:30:00Z"), seats: 2 });
});
