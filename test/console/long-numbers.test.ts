import { expect, test } from "vitest";
import { fieldOf } from "../../packages/console/forms/schema.ts";
import { looseValue } from "../../packages/console/forms/text.ts";
import { valueOf } from "../../packages/console/forms/values.ts";

const ID = "1234567890123456789";

test("a form never rounds a long id", () => {
  expect([looseValue(ID), looseValue("[12]")]).toEqual([ID, [12]]);
  expect(() => looseValue(`{"id":${ID}}`)).toThrow("would lose digits");
  const field = fieldOf({ type: "integer" }, "Id");
  const form = new FormData();
  form.set(field.name, ID);
  expect(() => valueOf(field, form)).toThrow("would lose digits");
});
