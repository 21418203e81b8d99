import { shorten } from "../../bundle/text.ts";
import type { Environment } from "../../protocol/environment-resource.ts";
import type { BerthError } from "../../protocol/errors.ts";
import type { RunSummary } from "../../protocol/run-summary.ts";
import { DAY_MS } from "../../runtime/environments/loose-disks.ts";
import type { Settings } from "../../settings/settings.ts";
import { type Api, path } from "../api.ts";
import { confirmDeletion } from "../confirm.ts";
import { EXIT } from "../exit-codes.ts";
import { warn } from "../progress.ts";
import { printList } from "../table.ts";
import { tell } from "../terminal.ts";
import { removeEnvironments } from "./envs.ts";

type Candidate = Environment & { lastRun?: RunSummary };

export async function prune(api: Api, options: { days: number; yes?: boolean }, settings: Settings): Promise<number> {
  const idle = await idleSince(api, Date.now() - options.days * DAY_MS);
  printList(
    idle,
    {
      ID: ({ id }) => id,
      SIZE: ({ size_bytes }) => size_bytes && sizeText(Number(size_bytes)),
      FILES: ({ file_count }) => file_count,
      USED: ({ last_accessed }) => last_accessed,
      "LAST RUN": ({ lastRun }) => lastRun && shorten(`${lastRun.agent}: ${lastRun.title}`, 60),
    },
    {},
    `No environment has been idle for ${options.days} days. To look at newer ones, give --days.`,
  );
  if (idle.length === 0) return EXIT.done;
  const total = sizeText(idle.reduce((sum, { size_bytes = 0 }) => sum + Number(size_bytes), 0));
  tell(`In all: ${idle.length} ${idle.length === 1 ? "environment" : "environments"}, ${total}.`);
  if (!options.yes && !(await confirmDeletion("Delete them and their files?"))) return EXIT.cancelled;

  let code: number = EXIT.done;
  for (const { id, last_accessed } of idle) {
    // The question may have waited for a long time.
    const now = await api.find<Environment>(path`/environments/${id}`);
    if (now && now.last_accessed !== last_accessed) warn(`${id} has been used since, and stays.`);
    else {
      await removeEnvironments(api, [id], {}, settings).catch((error: BerthError) => {
        warn(error.message);
        code = EXIT.failed;
      });
    }
  }
  return code;
}

async function idleSince(api: Api, time: number): Promise<Candidate[]> {
  const idle: Candidate[] = [];
  for (const listed of await api.list<Environment>("/environments", "environments")) {
    const { id, status, held_by, last_accessed } = listed;
    if (status !== "active" || held_by || Date.parse(last_accessed) > time) continue;
    const [lastRun] = await api.list<RunSummary>(path`/berth/v1/interactions?environment_id=${id}`, "interactions", 1);
    idle.push({ ...listed, lastRun });
  }
  return idle;
}

function sizeText(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log10(bytes || 1) / 3));
  return `${(bytes / 1000 ** power).toFixed(power && 1)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}
