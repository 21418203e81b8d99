import { readFile } from "node:fs/promises";
import { BerthError } from "../../../protocol/errors.ts";
import type { Limits } from "../../driver.ts";
import type { Container, Launcher } from "./launcher.ts";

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
const script = (bytes: number, { diskMb }: Limits): string => `set -e
  unset {http,https,ftp,all,no}_proxy {HTTP,HTTPS,FTP,ALL,NO}_PROXY
  export HOME=/root USER=root LANG=C.UTF-8 PYTHONDONTWRITEBYTECODE=1
  mkdir -p /run/berth /root /workspace
  ulimit -c 0; ulimit -f ${diskMb * 1024} 2>/dev/null || :
  export BERTH_BOOT='exec node -e '\\''${loader(bytes)}'\\'
  exec -a init bash --norc -c 'export -n BERTH_BOOT; [ $$ = 1 ] || eval "$BERTH_BOOT"; (eval "$BERTH_BOOT"); exit'`;

/** Starts the guest in a new container. Its code comes from here and not from the image, so the two sides always match. */
export async function boot(launcher: Launcher, guestPath: string, limits: Limits): Promise<Container> {
  const code = await readFile(guestPath).catch((cause: unknown) => {
    const message = `No sandbox can start: ${guestPath} cannot be read.\nRun \`npm run build\`, or install Berth again.`;
    throw new BerthError("failed_precondition", message, { cause });
  });
  const container = await launcher.launch(["bash", "-c", script(code.length, limits)]);
  container.stdin.on("error", () => {}).write(code);
  return container;
}
