import { type Bus, type Cancel, type Logger, messageOf } from "#core";

/** Subscribes so that a message that cannot be read, perhaps from a newer Troupe, is logged and does no harm. */
export function listen(bus: Bus, logger: () => Logger, subject: string, receive: (bytes: Uint8Array) => void): Cancel {
  return bus.subscribe(subject, (bytes) => {
    try {
      receive(bytes);
    } catch (error) {
      logger().warn({ subject }, `Dropped a message: ${messageOf(error)}`);
    }
  });
}
