import { baselineOf, setBaseline } from "../../snapshots/baseline.ts";
import type { Snapshots } from "../../snapshots/snapshots.ts";
import type { OpenEnvironment } from "../environments/open-environment.ts";
import { repositoriesOf } from "./paths.ts";

/** The files before an environment's first run are what its patches are made against. */
export async function markBaseline(snapshots: Snapshots, environment: OpenEnvironment): Promise<void> {
  const { record, lease } = environment;
  if (repositoriesOf(record.config).length === 0) return;
  await environment.sandbox;
  if ((await baselineOf(snapshots, lease.copy.disk.state.head)) !== undefined) return;
  await lease.copy.transaction(async () => {}, { amend: setBaseline });
}
