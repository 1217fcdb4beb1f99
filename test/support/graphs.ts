import { executor, workflow } from "troupe";

export const node = (id, execute, options = {}) => executor({ id, execute, ...options });

export const pass = (id) => node(id, (message) => message);

/** A workflow of executors in a line, named after the first. */
export function line(first, ...rest) {
  const builder = workflow(first.id).start(first);
  rest.reduce((from, to) => (builder.edge(from, to), to), first);
  return builder.build();
}

/** A promise with its `resolve` at hand. */
export function latch() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return { opened, open };
}

export const never = () => new Promise(() => {});
