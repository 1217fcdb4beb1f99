import { z } from "zod";
import { DEVICE_GROUPS } from "#actors/hardware";
import type { JsonSchema } from "#core";
import { NODE_TYPES } from "../nodes/index.ts";
import { broker, llmProvider, mappingEntry, mlProvider, selfHosted } from "./deployment.ts";
import * as shapes from "./workflow.ts";

/** For editors. The loader reads the same shapes piece by piece, so that one fault hides no other. */
export function schemas(): Record<string, JsonSchema> {
  const { listOf } = shapes;
  const nodes = Object.entries(NODE_TYPES).map(([type, { args }]) =>
    shapes.nodeFrame.extend({ type: z.literal(type), arguments: args.safeParse({}).success ? args.optional() : args }),
  );
  const node = z.union(nodes);
  const graph = { nodes: listOf(node), edges: listOf(shapes.edge), declaredVariables: listOf(shapes.variable) };
  const workflow = z.object({
    schemaVersion: shapes.schemaVersion,
    ...graph,
    nodes: z.array(node),
    functions: listOf(shapes.functionFrame.extend(graph)),
    channels: listOf(shapes.channel),
    memory: listOf(shapes.memory),
    models: listOf(shapes.model),
  });

  const mapOf = (entry: z.ZodType) => z.record(z.string(), entry).optional();
  const tagged = [broker.extend({ type: z.literal("mqtt") }), selfHosted.extend({ type: z.literal("selfhosted") })];
  const bootFile = z.object({
    workflow,
    mapping: mapOf(mappingEntry),
    externalResources: mapOf(z.union(tagged)),
    resources: z
      .object({
        ...Object.fromEntries(DEVICE_GROUPS.map((group) => [group, mapOf(z.looseObject({}))])),
        mqttBrokers: mapOf(broker),
        llmProviders: mapOf(llmProvider),
        mlProviders: mapOf(mlProvider),
      })
      .optional(),
  });

  const metadata = z.registry<{ id: string }>();
  const { expression, reference, outputBinding, variable, edge } = shapes;
  const named = { workflow, node, edge, variable, expression, reference, outputBinding };
  for (const [id, schema] of Object.entries(named)) metadata.add(schema, { id });
  const schema = z.toJSONSchema(z.union([workflow, bootFile]), { io: "input", metadata });
  return { foresthub: { title: "A ForestHub workflow, or a boot file that holds one", ...schema } };
}
