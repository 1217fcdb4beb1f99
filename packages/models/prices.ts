import { isPlain } from "#core";
import type { Reach } from "./gates.ts";
import type { Price, TokenCounts } from "./request.ts";

/** By `provider/model`, by model or by the start of a name, the longest first; or a function, which may also give the call's dollars. */
export type Prices =
  | Readonly<Record<string, Price>>
  | ((model: string, provider: string, tokens: TokenCounts) => Price | number | undefined);

/** Gives a call's dollars, or `null` if its model is not listed. */
export type ListPrice = (tokens: TokenCounts) => number | null;

/** Families that people run on their own machines, and that each host prices in its own way. */
const OPEN_WEIGHTS = /^(qwen|llama|mistral|phi|deepseek|gemma|gpt-oss)/;

const isAmount = (amount: unknown): amount is number => Number.isFinite(amount) && (amount as number) >= 0;

export const isPrice = (price: unknown): price is Price =>
  isPlain(price) && [price.input, price.output, price.cachedInput ?? 0, price.cacheWrite ?? 0].every(isAmount);

interface Billed {
  model: string;
  provider: string;
  tokens: TokenCounts;
}

function givenPrice(prices: Prices, { model, provider, tokens }: Billed): Price | number | undefined {
  if (typeof prices === "function") return prices(model, provider, tokens);
  const fits = (start: string) => [model, `${provider}/${model}`].some((name) => name.toLowerCase().startsWith(start));
  const matches = Object.entries(prices).filter(([start]) => fits(start.toLowerCase()));
  return matches.sort(([a], [b]) => b.length - a.length)[0]?.[1];
}

/** Some servers count more cached tokens than there was input. */
function cacheOf({ inputTokens, cachedInputTokens = 0, cacheWriteTokens = 0 }: TokenCounts) {
  const read = Math.min(cachedInputTokens, inputTokens);
  return { read, written: Math.min(cacheWriteTokens, inputTokens - read) };
}

/** A call's dollars by its own price or else the node's, if either has one. */
export function costOf(own: Price | undefined, prices: Prices | undefined, call: Billed): number | undefined {
  const price = own ?? (prices && givenPrice(prices, call));
  if (!isPrice(price)) return isAmount(price) ? price : undefined;
  const { input, output, cachedInput = input, cacheWrite = input } = price;
  const { inputTokens, outputTokens } = call.tokens;
  const { read, written } = cacheOf(call.tokens);
  return (
    ((inputTokens - read - written) * input + read * cachedInput + written * cacheWrite + outputTokens * output) / 1e6
  );
}

/** The list is the one that comes with the library, which goes to the network only if it is told to update. */
export async function listPriceOf(
  call: Omit<Billed, "tokens"> & { reach: Reach; address?: string },
): Promise<ListPrice> {
  const { model, provider, reach, address } = call;
  const family = OPEN_WEIGHTS.exec(model.toLowerCase())?.[0];
  // A company's own name at an address on loopback may well be a proxy to its paid service.
  if (reach === "local" && (provider === "local" || (family !== undefined && family !== provider))) return () => 0;

  const { calcPrice } = await import("@pydantic/genai-prices");
  // Gateways put the maker in front, as in `anthropic/claude-sonnet-5-5`.
  const bare = model.replace(/^[\w-]+\//, "");
  const lookups = [
    ...(address === undefined ? [] : [[model, { providerApiUrl: address }] as const]),
    [model, { providerId: provider }] as const,
    ...(OPEN_WEIGHTS.test(bare.toLowerCase()) ? [] : [[bare, {}] as const]),
  ];
  const listed = lookups.find(([name, seller]) => calcPrice({}, name, seller));
  return (tokens) => {
    const { read, written } = cacheOf(tokens);
    const usage = {
      input_tokens: tokens.inputTokens,
      output_tokens: tokens.outputTokens,
      cache_read_tokens: read,
      cache_write_tokens: written,
    };
    const dollars = listed && calcPrice(usage, listed[0], listed[1])?.total_price;
    return dollars === undefined ? null : Number(dollars.toPrecision(12));
  };
}

/** For a provider that does not count. */
export const estimateTokens = (texts: readonly string[]): number =>
  Math.ceil(texts.reduce((length, text) => length + text.length, 0) / 4);
