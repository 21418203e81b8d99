import { type AgentFolder, loadAgentFolder } from "./agent-folder.ts";
import type { Variables } from "./manifest-values.ts";

/** For those who lack the agent's secrets, such as a reviewer or a test: a variable that is not set becomes `unset-NAME`. */
export async function loadWithStandIns(folder: string, variables: Variables): Promise<AgentFolder> {
  const agent = await loadAgentFolder(folder, variables, { useDotenv: false });
  const unset = agent.bundle.findings.flatMap(({ message }) => /^(\w+) is not set\./.exec(message)?.[1] ?? []);
  if (unset.length === 0) return agent;
  const standIns = unset.map((name) => [name, `unset-${name.toLowerCase().replaceAll("_", "-")}`]);
  return loadAgentFolder(folder, { ...variables, ...Object.fromEntries(standIns) }, { useDotenv: false });
}
