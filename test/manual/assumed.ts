// What the fragments in the manual take for granted.
import type * as t from "troupe";

declare global {
  type Case = t.Case;
  type RunResult = t.RunResult;
  type TokenEvent = t.TokenEvent;
  type Chat = { customer: string; text: string };
  type Deposit = { name: string; amount: number };

  const troupe: t.Troupe;
  const run: t.Run;
  const ctx: t.Context;
  const graph: t.Workflow<unknown>, orders: t.Workflow, refund: t.Workflow, pages: t.Workflow<string[]>;
  const researcher: t.Executor<string, string>, readSensor: t.Executor<void, number>;
  const read: t.Executor<unknown, number>, water: t.Executor<number, void>, localRule: t.Executor<unknown, number>;
  const pumpChart: import("xstate").AnyStateMachine;
  const execute: (message: number) => number;
  const model: string, url: string, sql: string, bytes: Uint8Array, input: t.JsonSchema;
  const composition: never;
  const handlers: Record<string, (input: unknown) => unknown>;
  const definition: object, mapping: object, resources: object;

  class Pool {
    query(sql: string): Promise<unknown>;
    end(): Promise<void>;
  }
  const testPool: Pool;
  const stock: {
    count(item: unknown): number;
    scrap(crate: unknown, options: { key: string; signal: AbortSignal }): void;
  };
  const vault: { read(name: string): Promise<string | undefined> };
  const index: { search(query: string): string[] };
  const expect: (value: unknown) => { toBe(expected: unknown): void };
  function signedIn(request: Request): Promise<{ id: string } | undefined>;
  function toCents(till: unknown): unknown;
  function post(to: unknown, key: string): Promise<void>;
  function ask(action: string): Promise<boolean>;
}
