import { randomUUID } from "node:crypto";
import { type Actor, type Executor, executor, type JsonSchema, type Tool, TroupeError } from "#troupe";
import { isPlain, quote } from "#troupe/internal";

/** An agent with `key: true` as a tool: a call begins a conversation, or names one that an earlier result gave. */

interface Message {
  conversation: string;
  content: unknown;
}

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;
const FIELD = {
  type: "string",
  description: "To go on with a conversation, the id that an earlier result gave. Leave it out to begin a new one.",
};

export function conversationTool(agent: Executor, { name, parameters, accept, spec }: Tool) {
  const properties = isPlain(parameters.properties) ? parameters.properties : {};
  if ("conversation" in properties)
    throw new TroupeError("INVALID_ARGUMENT", `The input of ${quote(name)} cannot have a field "conversation" in MCP.`);

  const first: Actor = executor({
    id: `${name}-call`,
    uses: [agent],
    async execute({ conversation, content }: Message, ctx) {
      // The prefix keeps clients out of the conversations that the application has with the same agent.
      const keyed = { ...agent, spec: { ...agent.spec, key: () => `mcp:${conversation}` } } as Executor<unknown>;
      return { reply: await ctx.call(keyed, content, { timeoutMs: spec.timeoutMs }), conversation };
    },
  });

  async function inputFor(args: unknown): Promise<Message> {
    const { conversation: given, ...rest } = isPlain(args) ? args : {};
    // Models fill a field that they do not need with null or an empty text.
    const conversation = given === undefined || given === null || given === "" ? randomUUID() : given;
    if (typeof conversation !== "string" || !UUID.test(conversation))
      throw new TroupeError(
        "INVALID_INPUT",
        "conversation must be the id that an earlier result gave, or be left out.",
      );
    return { conversation, content: await accept(rest) };
  }

  const inputSchema: JsonSchema = { ...parameters, properties: { ...properties, conversation: FIELD } };
  return { first, inputFor, inputSchema };
}
