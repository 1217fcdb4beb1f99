import { z } from "zod";
import type { Route } from "./route.ts";
import { ROUTES } from "./routes/index.ts";
import { names, Refusal } from "./shapes.ts";

type Json = Record<string, unknown>;

const uri = (id: string) => `#/components/schemas/${id}`;

/** As inputs, objects stay open to the fields that later releases add. */
const asInput = { io: "input" } as const;

const bare = ({ $schema, $id, ...schema }: Json): Json => schema;

function schemaOf(shape: z.ZodType): Json {
  const name = names.get(shape)?.id;
  return name ? { $ref: uri(name) } : bare(z.toJSONSchema(shape, asInput));
}

const content = (shape: z.ZodType, type = "application/json") => ({ [type]: { schema: schemaOf(shape) } });

const FILE = { "application/octet-stream": {} };

const LAST_EVENT_ID = {
  name: "Last-Event-ID",
  in: "header",
  description: "The stream goes on after this `seq`. It wins over `from`.",
  schema: { type: "integer" },
};

function parametersOf({ path, query, stream }: Route): Json[] {
  const { properties = {}, required = [] } = query ? z.toJSONSchema(query, asInput) : {};
  return [
    ...(path.includes("{id}") ? [{ name: "id", in: "path", required: true, schema: { type: "string" } }] : []),
    ...Object.entries(properties).map(([name, field]) => {
      const { description, ...schema } = field as Json;
      return { name, in: "query", required: required.includes(name), description, schema };
    }),
    ...(stream ? [LAST_EVENT_ID] : []),
    {
      name: "domain",
      in: "query",
      description: "At the hub: the board whose store is meant.",
      schema: { type: "string" },
    },
  ];
}

function operationOf(route: Route): Json {
  const { name, summary, body, reply, status = 200, stream, file } = route;
  const replies = stream
    ? {
        200: { description: "Each event's `data` is one of these.", content: content(reply, "text/event-stream") },
        204: { description: "The run has ended, and has no later event." },
      }
    : {
        [status]: {
          description: status === 201 ? "Created." : "Done.",
          content: file === "reply" ? FILE : content(reply),
        },
      };
  return {
    operationId: name,
    summary,
    parameters: parametersOf(route),
    ...(body && { requestBody: { required: true, content: content(body) } }),
    ...(file === "body" && { requestBody: { required: true, content: FILE } }),
    responses: { ...replies, default: { $ref: "#/components/responses/Refused" } },
  };
}

/** The API as OpenAPI 3.1, made from the schemas that check its requests. */
export function openApiDocument(): Json {
  const paths: Record<string, Json> = {};
  for (const route of ROUTES) (paths[`/api${route.path}`] ??= {})[route.method.toLowerCase()] = operationOf(route);
  const { schemas } = z.toJSONSchema(names, { ...asInput, uri });
  return {
    openapi: "3.1.0",
    info: { title: "Troupe", version: "1", description: "Start, watch, steer and fork runs." },
    security: [{ token: [] }, {}],
    paths,
    components: {
      securitySchemes: { token: { type: "http", scheme: "bearer", description: "Needed if the server has one." } },
      responses: { Refused: { description: "Refused, with the reason.", content: content(Refusal) } },
      schemas: Object.fromEntries(Object.entries(schemas).map(([name, schema]) => [name, bare(schema)])),
    },
  };
}
