import { spawnSync } from "node:child_process";
import { BerthError } from "../../protocol/errors.ts";
import { driverName } from "../../runtime/wiring/sandboxes.ts";
import { setupPlan } from "../../sandbox/drivers/local/host/host-packages.ts";
import { readSettings } from "../../settings/settings.ts";
import { shellWord } from "../process.ts";
import { tell } from "../terminal.ts";

export async function setup(options: { dryRun?: boolean }): Promise<void> {
  const driver = driverName(readSettings({}, process.env));
  if (driver !== "local") {
    return tell(`With the ${driver} driver, the sandbox's programs come from its image. \`berth doctor\` checks it.`);
  }
  const { missing, commands } = await setupPlan();
  tell(missing.length > 0 ? `Missing on this machine: ${missing.join(", ")}.` : "The sandbox has all that it needs.");
  for (const [program = "", ...args] of commands) {
    const line = [program, ...args].map(shellWord).join(" ");
    tell(`$ ${line}`);
    if (!options.dryRun && spawnSync(program, args, { stdio: ["inherit", 2, 2] }).status !== 0) {
      throw new BerthError("failed_precondition", `This command failed: ${line}\nRun it as root, then try again.`);
    }
  }
}
