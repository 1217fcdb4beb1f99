import { agent, type Params, workflow } from "troupe";

const model = "gpt-6-luna";
const VOICE = "Write the article from this outline.";

const research = agent({ id: "research", model, instructions: "List five facts about the topic." });
const angle = agent({ id: "angle", model, instructions: "Pick the most surprising of these facts, and say why." });
const outline = agent({ id: "outline", model, instructions: "Outline a short article around this." });

// What is read from params can be changed by a fork, and varied by a sweep.
const draft = agent({
  id: "draft",
  model,
  instructions: ({ voice }: Params) => (typeof voice === "string" ? voice : VOICE),
});

const polish = agent({ id: "polish", model, instructions: "Correct this article. Reply with the article alone." });

export default workflow("article")
  .start(research)
  .edge(research, angle)
  .edge(angle, outline)
  .edge(outline, draft)
  .edge(draft, polish)
  .build();
