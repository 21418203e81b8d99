import type { AgentVersion } from "../../protocol/agent.ts";
import { redacted } from "../../protocol/redact.ts";
import type { AgentRecord } from "../../store/agent-store.ts";
import type { Bundles } from "../bundles.ts";

export type DescribeVersion = (project: string, record: AgentRecord) => Promise<AgentVersion>;

export function versionDescriber(bundles: Bundles): DescribeVersion {
  return async (project, { version, savedAt, definition, blueprint }) => ({
    version,
    label: (await bundles.load(project, blueprint.bundleDigest)).version,
    create_time: new Date(savedAt).toISOString(),
    agent: redacted(definition),
  });
}
