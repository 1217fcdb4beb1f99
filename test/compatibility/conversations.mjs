// The agents of `conversations.tar.gz`. They take the library as an argument, since an earlier build wrote that store.

export const MODELS = { openai: "gpt-4o-mini", anthropic: "claude-haiku-4-5", gemini: "gemini-2.5-flash" };

/** `era` is what the tool says, so that a result tells which build made the call. */
export function agentsOf({ agent, tool, workflow }, era) {
  const tools = [tool({ name: "look", description: "Looks.", run: () => `seen ${era}` })];
  return Object.entries(MODELS).map(([provider, model]) => ({
    provider,
    loop: workflow(`loop-${provider}`)
      .start(agent({ id: "looker", model, tools, maxTokens: 99 }))
      .build(),
    chat: agent({ id: `chat-${provider}`, model, tools, key: "one" }),
  }));
}
