import { z } from "zod";
import { compilePattern } from "#actors/agents";
import { isObject, messageOf, quote } from "#core";
import { parsedOrText } from "../../run/texts.ts";

export interface Reply {
  text: string;
  /** As the provider counted them. */
  tokens: number;
}

/** Gives the reason why a reply breaks the rule, if it does. */
export type Rule = (reply: Reply) => string | undefined;

/** A letter or digit of a script that puts blanks between its words. */
const WORD_CHARACTER = String.raw`(?![\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}])[\p{L}\p{M}\p{N}]`;

const folded = (text: string) => text.normalize("NFKC").toLowerCase().replace(/[‘’]/g, "'").replace(/\s+/g, " ");

function wholeWord(word: string): RegExp {
  const text = folded(word);
  const before = new RegExp(`^${WORD_CHARACTER}`, "u").test(text) ? `(?<!${WORD_CHARACTER})` : "";
  const after = new RegExp(`${WORD_CHARACTER}$`, "u").test(text) ? `(?!${WORD_CHARACTER})` : "";
  return new RegExp(before + text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&") + after, "u");
}

function textsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return isObject(value) ? Object.values(value).flatMap(textsIn) : [];
}

/** The reply, and the texts in it if it is JSON, whose escapes would otherwise hide what is forbidden. */
const readingsOf = (text: string) => [...new Set([text, ...textsIn(parsedOrText(text))])];

const bannedWords = z.strictObject({ words: z.array(z.string().trim().min(1)) }).transform(({ words }): Rule => {
  const patterns = words.map(wholeWord);
  return ({ text }) => {
    const readings = readingsOf(text).map(folded);
    const found = words.filter((_, index) => readings.some((each) => patterns[index]?.test(each)));
    return found.length > 0 ? `The reply must not say ${found.map((word) => quote(word)).join(" or ")}.` : undefined;
  };
});

const limit = z.int().min(1).optional();

const length = z
  .strictObject({ min_characters: z.int().min(0).optional(), max_characters: limit, max_tokens: limit })
  .refine((limits) => Object.keys(limits).length > 0, "needs min_characters, max_characters or max_tokens")
  .transform(({ min_characters = 0, max_characters = Infinity, max_tokens = Infinity }): Rule => {
    return ({ text, tokens }) => {
      const count = Array.from(text).length;
      if (count < min_characters) return `The reply has ${count} characters, and needs at least ${min_characters}.`;
      if (count > max_characters) return `The reply has ${count} characters, and may have ${max_characters}.`;
      return tokens > max_tokens ? `The reply has ${tokens} tokens, and may have ${max_tokens}.` : undefined;
    };
  });

const maxSentences = z.strictObject({ max_sentences: z.int().min(1) }).transform(({ max_sentences }): Rule => {
  return ({ text }) => {
    const count = text.split(/[.!?]["'”’)*]{0,3}\s|[。！？]/).filter((part) => /\p{L}/u.test(part)).length;
    return count > max_sentences ? `The reply has ${count} sentences, and may have ${max_sentences}.` : undefined;
  };
});

const regexMatch = z
  .strictObject({ pattern: z.string().min(1), must_match: z.boolean().default(true) })
  .transform(({ pattern, must_match }, { issues }): Rule => {
    try {
      const matches = compilePattern(pattern);
      const reason = `The reply must ${must_match ? "" : "not "}match the pattern ${pattern}`;
      return ({ text }) => ((must_match ? matches(text) : !readingsOf(text).some(matches)) ? undefined : reason);
    } catch (error) {
      issues.push({ code: "custom", message: messageOf(error), path: ["pattern"], input: pattern });
      return z.NEVER;
    }
  });

/** By a validator's `type`, the schema that makes a rule of its `params`. */
export const VALIDATOR_TYPES = new Map<string, z.ZodType<Rule>>([
  ["banned_words", bannedWords],
  ["length", length],
  ["max_length", length],
  ["min_length", length],
  ["max_sentences", maxSentences],
  ["regex_match", regexMatch],
]);
