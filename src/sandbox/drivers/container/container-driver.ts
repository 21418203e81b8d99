import { readFile } from "node:fs/promises";
import { BerthError } from "../../../protocol/errors.ts";
import type { Diagnosis } from "../../diagnosis.ts";
import type { Driver, Guest, Limits, StartOptions } from "../../driver.ts";
import type { Launcher } from "./launcher.ts";

const GUEST_FILE = "/run/berth/guest.cjs";

/** Reads the guest's code and not a byte more, since the conversation with the guest follows it. */
const loader = (bytes: number): string => `
  const code = Buffer.alloc(${bytes});
  for (let done = 0, count; done < code.length; done += count) {
    count = fs.readSync(0, code, done, code.length - done);
    if (count === 0) process.exit(1);
  }
  fs.writeFileSync("${GUEST_FILE}", code);
  require("${GUEST_FILE}");`;

/** If it is the first process, the shell stays to reap orphans, under a name that no `pkill -f` is given. */
const script = (bytes: number, fileKb: number | "unlimited"): string => `set -e
  unset {http,https,ftp,all,no}_proxy {HTTP,HTTPS,FTP,ALL,NO}_PROXY
  export HOME=/root USER=root LANG=C.UTF-8 PYTHONDONTWRITEBYTECODE=1
  mkdir -p /run/berth /root /workspace; mkdir -p -m 1777 /run/lock
  ulimit -c 0; ulimit -f ${fileKb} 2>/dev/null || :
  export BERTH_BOOT='exec node -e '\\''${loader(bytes)}'\\'
  exec -a init bash --norc -c 'export -n BERTH_BOOT; [ $$ = 1 ] || eval "$BERTH_BOOT"; (eval "$BERTH_BOOT"); exit'`;

/** Sandboxes in containers, which keep nothing. A subclass brings the launcher. */
export abstract class ContainerDriver<Own extends Launcher> implements Driver {
  constructor(
    protected readonly launcher: Own,
    private readonly guest: { guestPath: string; limits: Limits },
  ) {}

  abstract diagnose(): Promise<Diagnosis[]>;

  check(): Promise<void> {
    return this.launcher.check();
  }

  /** The guest's code comes from here and not from the image, so that the two sides always match. */
  async start({ isInspection }: StartOptions = {}): Promise<Guest> {
    const { guestPath, limits } = this.guest;
    const code = await readFile(guestPath).catch((cause: unknown) => {
      const message = `No sandbox can start: ${guestPath} cannot be read.\nRun \`npm run build\`, or install Berth again.`;
      throw new BerthError("failed_precondition", message, { cause });
    });
    // An inspection runs no command, and must take files that were stored under a higher limit.
    const fileKb = isInspection ? "unlimited" : limits.diskMb * 1024;
    const container = await this.launcher.launch(["bash", "-c", script(code.length, fileKb)]);
    container.stdin.on("error", () => {}).write(code);
    return container;
  }

  sweep(): Promise<void> {
    return this.launcher.removeLeftovers();
  }
}
