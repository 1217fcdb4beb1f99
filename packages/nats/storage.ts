import { DeliverPolicy, headers as newHeaders, nuid } from "nats";
import type { Checkpoints, Journal, Position, Registers } from "#core";
import { comesRightAfter, publishAfter } from "./compare-and-set.ts";
import type { Connection } from "./connection.ts";
import { storeError } from "./errors.ts";
import { OBJECT_HEADER, type Objects } from "./objects.ts";
import { removeBefore } from "./removing.ts";
import { type Stored, StreamReader } from "./stream-reader.ts";
import { deleteMessage, lastToken, subjectsOf, type Layout } from "./streams.ts";

const POSITION_HEADER = "Troupe-Position";

/** A short tail is quicker to fetch record by record than through a consumer. */
const SINGLE_READS = 8;
const REMEMBERED_CHECKPOINTS = 1000;

export function journalOn(connection: Connection, { journal: stream, replicas }: Layout, objects: Objects): Journal {
  const reader = new StreamReader(connection, stream, replicas === 1);
  const subjectOf = (run: string) => `${stream.prefix}.${run}`;
  const trim: Journal["trim"] = async (run, before, { overwrite = false } = {}) => {
    const subject = subjectOf(run);
    const wrapped: string[] = [];
    if (await objects.exist()) {
      for await (const { seq, headers } of reader.scan({ filter_subject: subject, headers_only: true })) {
        if (seq >= before) break;
        if (headers?.has(OBJECT_HEADER)) wrapped.push(headers.get(OBJECT_HEADER));
      }
    }
    await removeBefore(connection, stream, subject, before, overwrite);
    for (const name of wrapped) await objects.removeNamed(name, overwrite);
  };

  return {
    async append(run, after, bytes) {
      const payload = objects.fits(bytes) ? { data: bytes } : await objects.wrap(run, bytes);
      const position = await publishAfter(connection, subjectOf(run), after, payload);
      if (position !== undefined) return position;
      // The record in the way may be this very one, from an attempt whose answer was lost.
      const found = await reader.next(subjectOf(run), after);
      return found && Buffer.compare(await objects.unwrap(found), bytes) === 0 ? found.seq : undefined;
    },

    async *read(run, after) {
      const subject = subjectOf(run);
      // Beginning with the last record spares the request that would only find that there is no more.
      const last = await reader.surely(subject);
      if (!last || last.seq <= after) return;
      let position = after;
      for (let count = 0; count < SINGLE_READS; count++) {
        const next = () => reader.next(subject, position);
        const message = comesRightAfter(last, position) ? last : await reader.surely(subject, next);
        if (!message) return;
        position = message.seq;
        yield { position, bytes: await objects.unwrap(message) };
        if (position === last.seq) return;
      }
      const rest = {
        filter_subject: subject,
        deliver_policy: DeliverPolicy.StartSequence,
        opt_start_seq: position + 1,
      };
      for await (const message of reader.scan(rest))
        yield { position: message.seq, bytes: await objects.unwrap(message) };
    },

    trim,

    end: async (run) => (await reader.surely(subjectOf(run)))?.seq ?? 0,

    remove: (run, end, options) => trim(run, end + 1, options),

    async *latest() {
      // A run that is appended to meanwhile can come twice.
      const seen = new Set<string>();
      const lasts = { filter_subject: subjectOf("*"), deliver_policy: DeliverPolicy.LastPerSubject };
      for await (const message of reader.scan(lasts)) {
        const run = message.subject.slice(stream.prefix.length + 1);
        if (seen.size < seen.add(run).size) yield { run, bytes: await objects.unwrap(message) };
      }
    },
  };
}

export function checkpointsOn(
  connection: Connection,
  { latest: stream, replicas }: Layout,
  objects: Objects,
): Checkpoints {
  const reader = new StreamReader(connection, stream, replicas === 1);
  const subjectOf = (run: string) => `${stream.prefix}.checkpoint.${run}`;
  /** What this process saved last, which spares reading a whole checkpoint only to replace it. */
  const lastSaved = new Map<string, Pick<Stored, "seq" | "headers">>();
  return {
    async save(run, position, bytes) {
      const payload = await objects.wrap(run, bytes);
      const headers = payload.headers ?? newHeaders();
      headers.set(POSITION_HEADER, String(position));
      const isLater = (saved?: Pick<Stored, "headers">) => Number(saved?.headers?.get(POSITION_HEADER)) > position;
      let known = lastSaved.get(run);
      for (lastSaved.delete(run); ; known = undefined) {
        const saved = known && !isLater(known) ? known : await reader.last(subjectOf(run));
        const superseded = isLater(saved);
        if (!superseded) {
          const seq = await publishAfter(connection, subjectOf(run), saved?.seq ?? 0, { ...payload, headers });
          if (!seq) continue;
          if (lastSaved.size >= REMEMBERED_CHECKPOINTS) lastSaved.clear();
          lastSaved.set(run, { seq, headers });
        }
        const [kept, dropped] = superseded ? [saved?.headers, headers] : [headers, saved?.headers];
        const unused = dropped?.get(OBJECT_HEADER);
        if (unused && unused !== kept?.get(OBJECT_HEADER)) await objects.removeNamed(unused);
        return;
      }
    },

    async remove(run, upTo) {
      const saved = await reader.last(subjectOf(run));
      if (!saved || Number(saved.headers?.get(POSITION_HEADER)) > upTo) return;
      await deleteMessage(connection, stream, saved.seq, true);
      if (saved.headers?.has(OBJECT_HEADER)) await objects.removeNamed(saved.headers.get(OBJECT_HEADER));
    },

    async load(run) {
      const message = await reader.last(subjectOf(run));
      if (!message) return undefined;
      const bytes = await objects.tryUnwrap(message).catch((error: unknown) => storeError(error));
      if (bytes instanceof Uint8Array) return bytes;
      // Its object goes when a newer checkpoint replaces it.
      if ((await reader.last(subjectOf(run)))?.seq !== message.seq) return this.load(run);
      if (bytes) throw bytes;
      return undefined;
    },
  };
}

export function registersOn(connection: Connection, { latest: stream, replicas }: Layout, objects: Objects): Registers {
  const reader = new StreamReader(connection, stream, replicas === 1);
  const subjectOf = (name: string) => `${stream.prefix}.register.${name}`;
  /** The object that held each oversized value when it was last read. A write replaces what it has read. */
  const held = new Map<string, { position: Position; object: string }>();
  return {
    async read(name) {
      const message = await reader.last(subjectOf(name));
      const object = message?.headers?.get(OBJECT_HEADER);
      if (!message || !object) return message && { position: message.seq, bytes: message.data };
      held.set(name, { position: message.seq, object });
      try {
        return { position: message.seq, bytes: await objects.unwrap(message) };
      } catch (error) {
        if ((await reader.last(subjectOf(name)))?.seq === message.seq) throw error;
        return this.read(name);
      }
    },

    async write(name, position, bytes) {
      const payload = objects.fits(bytes) ? { data: bytes } : await objects.wrap(`=register.${nuid.next()}`, bytes);
      const written = (await publishAfter(connection, subjectOf(name), position, payload)) !== undefined;
      const replaced = held.get(name)?.position === position ? held.get(name)?.object : undefined;
      if (written && replaced) held.delete(name);
      const unused = written ? replaced : payload.headers?.get(OBJECT_HEADER);
      // Left behind, it only takes space.
      if (unused) await objects.removeNamed(unused).catch(() => undefined);
      return written;
    },

    // A message that has been replaced is gone already.
    remove: (_name, position) => deleteMessage(connection, stream, position),

    names: async (prefix) =>
      (await subjectsOf(connection, stream, subjectOf("*"))).map(lastToken).filter((name) => name.startsWith(prefix)),
  };
}
