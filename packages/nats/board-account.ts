import { HUB, storageKey } from "#core";
import { toldBusPrefix, inboxPrefixFor } from "./far-domains.ts";
import { bucketOf, keyOf } from "./names.ts";

/** The account of the hub's store in deploy/nats/cluster.conf. */
const HUB_ACCOUNT = "TROUPE";

const STORED = ["journal", "latest", "receipts", "commands", "timers", "presence", "outbox"];

export const accountOf = (board: string): string => `board-${board}`;

/**
 * A board's account on the hub's servers, and what the hub's account imports from it. Permissions alone would not do:
 * a server lets any leaf acknowledge its account's messages, and older ones let it publish anything there.
 */
export function boardAccount(namespace: string, board: string, password: string) {
  const root = `troupe.${keyOf(namespace)}`;
  const bucket = bucketOf(namespace, board);
  const bus = `${root}.${board}.bus.>`;
  const toHub = [
    `${root}._.border.${board}.to.${HUB}.>`,
    `${root}._.border.${board}.all.>`,
    `${root}._.fleet.${storageKey(board)}`,
    `${inboxPrefixFor(board)}.>`,
  ];
  const fromHub = [
    `${root}._.border.${HUB}.to.${board}.>`,
    `${root}._.border.${HUB}.all.>`,
    // The rest are for the hub's use of the board's store.
    ...STORED.map((kind) => `${root}.${board}.${kind}.>`),
    `$O.${bucket}.>`,
    `$JS.${board}.API.>`,
    `$JS.ACK.${board}.>`,
    `$JS.ACK.${bucket}_COMMANDS.>`,
    `$JS.ACK.${bucket}_TIMERS.>`,
  ];
  const user = {
    user: accountOf(board),
    password,
    allowed_connection_types: ["LEAFNODE"],
    // These keep the board's other subscriptions off its link.
    permissions: { publish: [...toHub, bus], subscribe: [...fromHub, bus] },
  };
  return {
    account: {
      users: [user],
      exports: [
        { stream: bus, accounts: [HUB_ACCOUNT] },
        { service: bus, accounts: [HUB_ACCOUNT] },
      ],
      imports: [
        ...toHub.map((subject) => ({ service: { account: HUB_ACCOUNT, subject } })),
        ...fromHub.map((subject) => ({ stream: { account: HUB_ACCOUNT, subject } })),
      ],
    },
    hubImports: [
      { stream: { account: accountOf(board), subject: bus } },
      { service: { account: accountOf(board), subject: bus }, to: `${toldBusPrefix(namespace, board)}.>` },
    ],
  };
}
