import { DBOS } from "@dbos-inc/dbos-sdk";
import pg from "pg";
import { digest, entry, increment, sum } from "../work.mjs";

// Its database driver warns at every launch.
process.noDeprecation = true;

const step = (name, work) => DBOS.runStep(async () => work(), { name });

const programs = {
  async count({ n, until }) {
    while (n < until) n = await step("count", () => increment(n));
    return n;
  },

  // Parallel steps, which are cheaper than child workflows or a queue.
  async fan(items) {
    const results = await Promise.all(items.map((item) => step("increment", () => increment(item))));
    return step("sum", () => sum(results));
  },

  // A workflow's state is its variables, which are rebuilt from its steps' results.
  async history({ n, until, keep }) {
    const list = [];
    for (; n < until; n++) {
      if (list.push(await step("append", () => entry(increment(n) - 1))) > keep) list.shift();
    }
    return digest(list);
  },
};

export async function open(program, { url }) {
  const run = DBOS.registerWorkflow(programs[program], { name: program });
  DBOS.setConfig({ name: "bench", systemDatabaseUrl: url, logLevel: "error" });
  await DBOS.launch();
  return { run, close: () => DBOS.shutdown() };
}

/** Every row of every table, without indexes or the write-ahead log. */
export async function storedBytes({ url }) {
  const client = new pg.Client(url);
  await client.connect();
  const tables = await client.query("select relid::regclass::text as name from pg_stat_user_tables");
  let bytes = 0;
  for (const { name } of tables.rows) {
    bytes += Number((await client.query(`select sum(pg_column_size(t.*)) as bytes from ${name} t`)).rows[0].bytes);
  }
  await client.end();
  return bytes;
}
