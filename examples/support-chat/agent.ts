import { agent, tool } from "troupe";
import { z } from "zod";

const ORDERS = new Map([
  ["1042", { item: "Stoneware teapot", paid: 48, status: "delivered on Monday" }],
  ["1077", { item: "Sencha, 250 g", paid: 19, status: "on its way, and due on Friday" }],
]);

function find(order: string) {
  const found = ORDERS.get(order);
  if (!found) throw new Error(`There is no order ${order}.`);
  return found;
}

const lookUpOrder = tool({
  name: "lookUpOrder",
  description: "Gives an order's item, price and status.",
  input: z.object({ order: z.string() }),
  run: ({ order }) => find(order),
});

const refund = tool({
  name: "refund",
  description: "Pays back all or part of an order, in dollars.",
  input: z.object({ order: z.string(), amount: z.number().positive() }),
  approve: true,
  run({ order, amount }) {
    // The customer can edit the arguments when they approve, so the shop's own rule belongs here.
    const { paid } = find(order);
    if (amount > paid) throw new Error(`Order ${order} cost only $${paid}.`);
    return { refunded: amount };
  },
});

export const support = agent({
  id: "support",
  key: true,
  instructions:
    "You help the customers of Kettle & Leaf, a tea shop. Be brief, and write plain text. Look an order up before you refund it.",
  tools: [lookUpOrder, refund],
});
