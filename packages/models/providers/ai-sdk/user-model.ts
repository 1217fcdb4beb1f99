import type { LanguageModelV3 } from "@ai-sdk/provider";
import { isPlain } from "#core";
import { Fault } from "../../faults.ts";
import { attachmentsOf, cannotTake, fileOf, isImage } from "../../files.ts";
import type { LanguageModel, ProviderCall } from "../../provider.ts";
import type { Answer, Prompt } from "../../request.ts";
import { merged } from "../extra.ts";
import { askingFor, schemaFormat } from "../output.ts";
import { type Format, isClaude, optionsOf } from "./options.ts";
import { run } from "./run.ts";

/** A model of the AI SDK that a user made, of whose server little is known. */

const isOpenAi = ({ provider }: LanguageModel) => /^(openai|azure)\./.test(provider);

/** Most servers cannot call a tool while they are held to a schema. */
function formatFor(model: LanguageModel, prompt: Prompt): Format {
  const format = schemaFormat(prompt);
  if (isOpenAi(model)) return format;
  return prompt.tools?.length || (isClaude(model) && !format?.strict) ? undefined : format;
}

/** `ai` itself would download a file whose address the model cannot take. Troupe fetches nothing past the gates. */
async function checkAddresses(model: LanguageModel, { messages }: Prompt): Promise<void> {
  for (const file of messages.flatMap(attachmentsOf).map(fileOf)) {
    if (!("url" in file) || isImage(file)) continue;
    const supported = Object.entries(await (model as LanguageModelV3).supportedUrls);
    const fits = ([types, patterns]: [string, RegExp[]]) =>
      file.mediaType.startsWith(types.replace(/\*.*/, "")) && patterns.some((pattern) => pattern.test(file.url));
    if (!supported.some(fits)) throw cannotTake(file.mediaType, " by its url. Give its bytes as data");
  }
}

export async function generate(model: LanguageModel, given: Prompt, call: ProviderCall): Promise<Answer> {
  const { extra = {}, output, messages } = given;
  if (!Object.values(extra).every(isPlain))
    throw new Fault(
      "INVALID_ARGUMENT",
      "is a model of the AI SDK, whose extra is its providerOptions, such as { openai: { user } }",
    );
  await checkAddresses(model, given);
  // Some providers ask their server only for JSON, and drop the schema.
  const prompt = output && !isOpenAi(model) ? { ...given, messages: askingFor(output, messages) } : given;
  const format = formatFor(model, prompt);
  // OpenAI's package, and from `ai` 6 on the one for compatible servers, would have the server refuse a looser schema.
  const name = isOpenAi(model)
    ? "openai"
    : model.specificationVersion !== "v2" && /^(.+)\.chat$/.exec(model.provider)?.[1];
  const loose = name && format && !format.strict ? { [name]: { strictJsonSchema: false } } : {};
  return run(model, optionsOf(model, prompt, format, merged(loose, extra) as object), prompt, call);
}
