/** How to reach and use a NATS server, beyond its address. */
export interface ConnectionOptions {
  /** Keeps deployments on one NATS server apart. Default: `default`. */
  namespace?: string;
}
