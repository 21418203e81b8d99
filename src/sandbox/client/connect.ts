import type { Guest } from "../driver.ts";
import { acknowledged, GuestCall } from "./guest-call.ts";
import { GuestConnection } from "./guest-connection.ts";

/** Resolves once the guest answers. One that never does is stopped, and the error says why. */
export async function connect(guest: Guest): Promise<GuestConnection> {
  const connection = new GuestConnection(guest);
  void guest.exited.then(() => connection.lose("The sandbox was stopped."));
  try {
    await greet(connection);
    return connection;
  } catch {
    await guest.stop();
    throw guest.startFailure();
  }
}

export function greet(connection: GuestConnection): Promise<void> {
  return acknowledged(new GuestCall(connection, "hello", {}).endRequest());
}
