import { type ComponentChildren, Fragment } from "preact";
import { useState } from "preact/hooks";
import { withQuery } from "../data/client.ts";
import { counted, whole } from "../data/format.ts";
import { useResource } from "../data/use-resource.ts";
import { Icon } from "../parts/icon.tsx";
import { Card, Pending } from "../parts/page.tsx";

const PAGE_SIZE = 50;

export type Side = "a" | "b";
export type Ids = Record<Side, string>;

export interface Row<Item> {
  index: number;
  same: boolean;
  a?: Item;
  b?: Item;
}

interface Page<Item> {
  rows: Row<Item>[];
  next?: number;
  total: number;
  different: number;
}

export interface Listing<Item> {
  /** The API's route, such as `diff/steps`. */
  path: string;
  ids: Ids;
  /** Changes when either run does. */
  revision: string;
  /** What one row is called. */
  noun: string;
  /** `rank` counts the rows that differ, from 0. */
  draw: (row: Row<Item>, rank?: number) => ComponentChildren;
}

interface Stretch<Item> {
  listing: Listing<Item>;
  from: number;
}

function usePage<Item>({ path, ids, revision }: Listing<Item>, query: object | undefined) {
  return useResource<Page<Item>>(query && withQuery(path, { ...ids, limit: PAGE_SIZE, ...query }), { revision });
}

/** Equal rows, which are read a page at a time as the user unfolds them. */
function Folded<Item>({ listing, from, to }: Stretch<Item> & { to: number }) {
  const [isOpen, setOpen] = useState(false);
  const count = Math.min(PAGE_SIZE, to - from);
  const { data, error } = usePage(listing, isOpen && count > 0 ? { from, limit: count } : undefined);
  if (count <= 0) return null;
  if (!isOpen) {
    return (
      <button class="fold" onClick={() => setOpen(true)}>
        <Icon name="unfold" />
        {counted(to - from, `equal ${listing.noun}`)}
      </button>
    );
  }
  if (!data) return <Pending error={error} />;
  return (
    <>
      {data.rows.map((row) => (
        <Fragment key={row.index}>{listing.draw(row)}</Fragment>
      ))}
      <Folded listing={listing} from={from + count} to={to} />
    </>
  );
}

/** A page of the rows that differ, with the equal ones folded between them. `passed` such rows come before it. */
function Differing<Item>({ listing, from, page, passed }: Stretch<Item> & { page: Page<Item>; passed: number }) {
  const { rows, next, total, different } = page;
  const [wantsMore, setWantsMore] = useState(false);
  const more = usePage(listing, wantsMore && next !== undefined ? { from: next, different: "true" } : undefined);
  const after = (position: number) => (rows[position]?.index ?? from - 1) + 1;
  return (
    <>
      {rows.map((row, position) => (
        <Fragment key={row.index}>
          <Folded listing={listing} from={after(position - 1)} to={row.index} />
          {listing.draw(row, passed + position)}
        </Fragment>
      ))}
      <Folded listing={listing} from={after(rows.length - 1)} to={next ?? total} />
      {next === undefined ? null : more.data ? (
        <Differing listing={listing} from={next} page={more.data} passed={passed + rows.length} />
      ) : wantsMore ? (
        <Pending error={more.error} />
      ) : (
        <button class="more padded" onClick={() => setWantsMore(true)}>
          Show more {listing.noun}s that differ ({whole(different - passed - rows.length)} left)
        </button>
      )}
    </>
  );
}

/** Two runs side by side, row by row. */
export function AlignedRows<Item>({ title, listing }: { title: string; listing: Listing<Item> }) {
  const { data, error } = usePage(listing, { different: "true" });
  const verb = data?.different === 1 ? "differs" : "differ";
  const tally = data && (data.different > 0 ? `${whole(data.different)} of ${whole(data.total)} ${verb}` : "All equal");
  return (
    <Card title={title} aside={tally && <span class="aside">{tally}</span>}>
      <div class="aligned">
        {data ? <Differing listing={listing} from={0} page={data} passed={0} /> : <Pending error={error} />}
      </div>
    </Card>
  );
}
