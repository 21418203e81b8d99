import { buffer } from "node:stream/consumers";
import { Mutex } from "async-mutex";
import { type FileState, textOfPath } from "../protocol/file-state.ts";
import { connect } from "../sandbox/client/connect.ts";
import { GuestClient } from "../sandbox/client/guest-client.ts";
import type { Driver, Guest } from "../sandbox/driver.ts";
import { isGuestLost } from "../sandbox/sandbox.ts";

const IDLE_MS = 2000;

/** Reads files of the base image, which no snapshot holds. One guest does it for everybody, and no agent runs in it. */
export class BaseFiles {
  private readonly queue = new Mutex();
  private open?: { image: string | undefined; guest: Guest; client: GuestClient };
  private timer?: NodeJS.Timeout;

  constructor(private readonly driver: Driver) {}

  /** Gives nothing if the image no longer has the file as it was. */
  read(image: string | undefined, path: string, was: FileState & { type: "file" }): Promise<Buffer | undefined> {
    return this.queue.runExclusive(async () => {
      clearTimeout(this.timer);
      this.timer = setTimeout(() => void this.close(), IDLE_MS).unref();
      if (this.open?.image !== image) await this.stop();
      this.open ??= await this.start(image);
      try {
        const { size, modifiedMs } = await this.open.client.stat(textOfPath(path));
        if (size !== was.size || modifiedMs !== was.mtimeMs) return undefined;
        return await buffer(await this.open.client.read(textOfPath(path), { length: size }));
      } catch (error) {
        if (isGuestLost(error)) await this.stop();
        return undefined;
      }
    });
  }

  close(): Promise<void> {
    clearTimeout(this.timer);
    return this.queue.runExclusive(() => this.stop());
  }

  private async start(image: string | undefined): Promise<NonNullable<BaseFiles["open"]>> {
    const guest = await this.driver.start({ image });
    return { image, guest, client: GuestClient.of(await connect(guest)) };
  }

  private async stop(): Promise<void> {
    await this.open?.guest.stop();
    this.open = undefined;
  }
}
