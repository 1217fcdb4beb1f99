import { z } from "zod";
import { quote, suggest } from "#core";
import { type AgentNode, agentTool, fetchText, infer, retrieve, runAgentNode, searchTool } from "../../run/index.ts";
import { type ForestHubNodeBuilder, nodeType } from "./node-type.ts";
import * as shapes from "../shapes/workflow.ts";

const { count, listOf, name, text } = shapes;
const output = shapes.outputBinding.optional();
const expression = shapes.expression.optional();

export const Retriever = nodeType({
  role: "action",
  callable: true,
  args: z.object({ memoryReference: name, topK: z.int().positive(), query: expression, output, toolDescription: text }),
  build({ memoryReference, topK, ...args }, node) {
    const { bindings, program, toRun } = node.build;
    const [query, binding] = [node.expression(args.query, "query"), node.output(args.output, "string")];
    const location = node.argument("memoryReference");
    if (bindings.files.get(memoryReference)) {
      return location.error(
        `Node ${quote(node.id)} needs a VectorDatabase, but ${quote(memoryReference)} is a MemoryFile.`,
      );
    }
    const named = bindings.collectionOf(memoryReference);
    const collection = program.environment.retriever || !toRun ? named : node.build.folderOf(named, location);
    if (collection === undefined) return undefined;
    return {
      run: node.doing(async (frame) =>
        frame.bind(binding, await retrieve(frame, collection, await frame.text(query), topK)),
      ),
      tools: () => [
        {
          name: "retrieve_context",
          description: args.toolDescription,
          parameters: { query: "string" },
          run: (asked, frame) => retrieve(frame, collection, String(asked.query), topK),
        },
      ],
    };
  },
});

export const WebFetch = nodeType({
  role: "action",
  args: z.object({ url: expression, maxChars: count, output }),
  build(args, node) {
    const url = node.expression(args.url, "url");
    return { run: node.giving(args.output, "string", (frame) => fetchText(frame, url, args.maxChars)) };
  },
});

export const WebSearchTool = nodeType({
  role: "tool",
  callable: true,
  args: z.object({ maxResults: count }),
  build({ maxResults }, { build, location, id }) {
    if (build.toRun && !build.program.environment.webSearch?.apiKey) {
      location.error(`Node ${quote(id)} has no key to search with.`, "Set ENGINE_WEB_SEARCH_API_KEY.");
    }
    return { tools: () => [searchTool(maxResults)] };
  },
});

export const MLInference = nodeType({
  role: "action",
  args: z.object({ model: name, input: shapes.reference, output }),
  build({ model, input, ...args }, node) {
    const binding = node.output(args.output, "string");
    node.uses(input);
    const { mls } = node.build.bindings;
    if (!mls.has(model))
      node.argument("model").error(`${quote(model)} is no declared MLModel.`, suggest(model, mls.keys()));
    const service = mls.get(model);
    if (!service) return undefined;
    return {
      run: node.doing(async (frame) => frame.bind(binding, await infer(frame, service, await frame.resolve(input)))),
    };
  },
});

const agentArguments = z.object({
  model: name,
  name: text,
  instructions: text,
  maxTurns: count,
  answer: output,
  outputDeclarations: listOf(shapes.outputDeclaration),
  memoryRefs: listOf(z.object({ id: name, mode: z.enum(["r", "rw"]).default("r") })),
  toolDescription: text,
});

type AgentArguments = z.infer<typeof agentArguments>;

function declarationsOf({ outputDeclarations }: AgentArguments, node: ForestHubNodeBuilder): AgentNode["declarations"] {
  const taken = new Set(node.edgesOn("ctrl").length > 1 ? ["answer", "choice"] : ["answer"]);
  return outputDeclarations.map(({ uid = "", ...declaration }, index) => {
    if (taken.has(declaration.name)) {
      node
        .argument("outputDeclarations", index, "name")
        .error(`The reply already has a field ${quote(declaration.name)}.`);
    }
    taken.add(declaration.name);
    if (declaration.mode === "emit" && uid === "") node.lacks(`outputDeclarations.${index}.uid`);
    node.output({ active: true, ...declaration }, declaration.dataType, uid || declaration.name);
    return { ...declaration, uid };
  });
}

function memoryOf({ memoryRefs }: AgentArguments, node: ForestHubNodeBuilder): AgentNode["memory"] {
  const { files } = node.build.bindings;
  return memoryRefs.map(({ id, mode }, index) => {
    const location = node.argument("memoryRefs", index, "id");
    if (!files.has(id)) location.error(`${quote(id)} is no declared MemoryFile.`, suggest(id, files.keys()));
    return { id, label: files.get(id)?.label ?? id, writable: mode === "rw" };
  });
}

export const Agent = nodeType({
  role: "action",
  branching: true,
  callable: true,
  args: agentArguments,
  build(args, node) {
    const { model, instructions, maxTurns } = args;
    const { llms, mls, resources } = node.build.bindings;
    if (mls.has(model) && !llms.has(model))
      node.argument("model").error(`${quote(model)} is an MLModel, and cannot chat.`);
    resources.models.set(model, llms.get(model));
    const edges = node.edgesOn("ctrl");
    for (const edge of edges.length > 1 ? edges.filter(({ description }) => !description?.trim()) : []) {
      node.edges.get(edge)?.error(`Agent ${quote(node.id)} chooses among its edges, so each needs a description.`);
    }
    const agent: AgentNode = {
      ...{ id: node.id, model, instructions, maxTurns, edges },
      answer: node.output(args.answer, "string", "answer"),
      declarations: declarationsOf(args, node),
      memory: memoryOf(args, node),
      tools: () => node.offeredTools(),
    };
    return {
      run: (frame) => runAgentNode(frame, agent),
      tools: () => [agentTool(agent, args.name || node.id, args.toolDescription)],
    };
  },
});
