import { mkdtempSync } from "node:fs";
import { mkdir, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { unlessAbsent, writeWhole } from "#actors/common";
import { type Tool, tool } from "#actors/tools";
import { type Context, messageOf, quote, service, TroupeError } from "#core";
import { textIn } from "#io";
import { teamHost } from "../api/settings.ts";
import { pathPart, readArtifact, storeArtifact } from "./artifact-stores.ts";
import type { ArtifactPlan, TeamPlan } from "./plan.ts";
import { envelope } from "./prompts.ts";

/** The files of one task. */
export interface TaskFiles {
  step: string;
  outputs: ArtifactPlan[];
  /** Locations, by local name. */
  inputs: [local: string, location: string][];
}

/** A longer text is not put into the prompt. */
const MAX_INLINE_BYTES = 256 * 1024;

const scratch = service({
  name: "troupe.teams.scratch",
  create: () => mkdtempSync(join(tmpdir(), "troupe-artifacts-")),
  close: (folder) => rm(folder, { recursive: true, force: true }),
});

/** Brings earlier steps' artifacts to a task, and takes its own to the store. */
export class ArtifactTransfer {
  /** What the model wrote through its tool. */
  readonly #written = new Map<string, string>();

  constructor(
    private readonly ctx: Context,
    private readonly plan: TeamPlan,
    private readonly files: TaskFiles,
  ) {}

  get #base(): string | undefined {
    return this.ctx.service(teamHost).artifactBaseDir ?? (process.env.AGENT_ARTIFACT_DIR || undefined);
  }

  get #folder(): string {
    return resolve(this.#base ?? join(this.ctx.service(scratch), pathPart(this.ctx.runId)), pathPart(this.files.step));
  }

  #store({ name, contentType }: ArtifactPlan, bytes: Uint8Array): Promise<string> {
    return storeArtifact(
      this.ctx,
      { step: this.files.step, name, contentType, folder: this.plan.artifactFolder },
      bytes,
    );
  }

  /** Writes the inputs to the step's folder, and gives the paragraphs that hand them to the model. */
  async lay(): Promise<string[]> {
    const { inputs, outputs } = this.files;
    if (inputs.length === 0 && (outputs.length === 0 || !this.#base)) return [];
    const layOne = async ([local, location]: [string, string]) => {
      const [bytes, path] = [await readArtifact(this.ctx, location), join(this.#folder, local)];
      await writeWhole(path, bytes);
      const text = bytes.length <= MAX_INLINE_BYTES ? textIn(bytes) : undefined;
      const isText = text !== undefined && !text.includes("\0");
      return envelope("artifact", local, isText ? text : `A file of ${bytes.length} bytes, at ${path}`);
    };
    return this.ctx.step("fetch artifacts", async () => {
      await mkdir(this.#folder, { recursive: true });
      return Promise.all(inputs.map(layOne));
    });
  }

  /** Lets a model that has no other way to the disk write what its step declares. */
  tools(): Tool[] {
    const { outputs } = this.files;
    if (outputs.length === 0) return [];
    const listed = outputs.map(({ name, description }) => (description ? `${name} (${description})` : name));
    const write = tool<{ name: string; content: string }>({
      name: "write_artifact",
      description: `Saves a file for later steps. This step should write: ${listed.join(", ")}.`,
      input: {
        type: "object",
        properties: { name: { type: "string", enum: outputs.map(({ name }) => name) }, content: { type: "string" } },
        required: ["name", "content"],
      },
      ownSteps: true,
      run: async ({ name, content }) => {
        const declared = outputs.find((each) => each.name === name) ?? { name };
        this.#written.set(
          name,
          await this.ctx.step("write_artifact", () => this.#store(declared, Buffer.from(content))),
        );
        return `Saved ${name}.`;
      },
    });
    return [write];
  }

  /** Stores the declared files that exist, and gives every artifact's location. */
  async collect(): Promise<Record<string, string>> {
    const unwritten = this.files.outputs.filter(({ name }) => !this.#written.has(name));
    const collectOne = async (artifact: ArtifactPlan): Promise<[string, string][]> => {
      try {
        const bytes = await readFile(join(this.#folder, artifact.name)).catch(unlessAbsent);
        return bytes ? [[artifact.name, await this.#store(artifact, bytes)]] : [];
      } catch (error) {
        const problem = `The artifact ${quote(artifact.name)} of ${quote(this.files.step)} was not stored`;
        throw new TroupeError("STORE_FAILED", `${problem}: ${messageOf(error)}`, { cause: error });
      }
    };
    const collectAll = async () => {
      const stored = await Promise.all(unwritten.map(collectOne));
      if (!this.#base) await rm(this.#folder, { recursive: true, force: true });
      return stored.flat();
    };
    const found = unwritten.length > 0 ? await this.ctx.step("store artifacts", collectAll) : [];
    return Object.fromEntries([...this.#written, ...found]);
  }
}
