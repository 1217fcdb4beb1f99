// The agent of `turns.tar.gz`, which 0.1.0 was killed on. Its keys "asked" and "calling" each have four turns of 1,000
// characters, and a fifth that waits for an approval, or for the model after that approval.

export function chatOf({ agent, tool }, generate, options) {
  const refund = tool({ name: "refund", approve: true, run: () => "refunded" });
  const model = { offline: true, generate };
  return agent({ id: "chat", model, tools: [refund], key: ({ who }) => who, prompt: ({ says }) => says, ...options });
}
