import { readFile } from "node:fs/promises";
import { parseEnv } from "node:util";
import { PROVIDER_KEY_VARIABLES } from "../models/catalogue.ts";
import type { Variables } from "../settings/settings.ts";

/** The process's variables. Provider keys that they lack come from the agent's `.env`, then the current folder's. */
export async function providerVariables(agentDotenv: Variables = {}): Promise<Variables> {
  const dotenv = parseEnv(new TextDecoder().decode(await readFile(".env").catch(() => undefined))) as Variables;
  const keys = PROVIDER_KEY_VARIABLES.map((name) => [name, process.env[name] || agentDotenv[name] || dotenv[name]]);
  return { ...process.env, ...Object.fromEntries(keys) };
}
