/** A first-in, first-out list as plain data. `Array.shift` would make draining a long one quadratic. */
export interface Queue<T> {
  items: T[];
  head: number;
}

export const emptyQueue = <T>(): Queue<T> => ({ items: [], head: 0 });

export const sizeOf = (queue: Queue<unknown>): number => queue.items.length - queue.head;

export function dequeue<T>(queue: Queue<T>): T | undefined {
  if (sizeOf(queue) === 0) return undefined;
  const item = queue.items[queue.head++];
  if (queue.head * 2 >= queue.items.length) {
    queue.items = queue.items.slice(queue.head);
    queue.head = 0;
  }
  return item;
}
