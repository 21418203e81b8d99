import { messageOf } from "../../protocol/errors.ts";
import { DataFolder } from "../../runtime/data/data-folder.ts";
import { configuredModels } from "../../runtime/wiring/models.ts";
import { configuredPlatform, driverName } from "../../runtime/wiring/sandboxes.ts";
import { type Diagnosis, failedStart } from "../../sandbox/diagnosis.ts";
import type { Settings } from "../../settings/settings.ts";
import { EXIT } from "../exit-codes.ts";
import { providerVariables } from "../provider-variables.ts";
import { plain } from "../terminal.ts";

const MODEL_TIMEOUT_MS = 60_000;

export async function doctor(_: object, settings: Settings): Promise<number> {
  const data = await DataFolder.open(settings.dataDir);
  const checks: Diagnosis[] = [
    { name: "data folder", status: "ok", detail: settings.dataDir },
    ...(await checkSandbox(settings, data)),
    await checkModel(settings),
  ];
  const width = Math.max(...checks.map(({ name }) => name.length));
  for (const { name, status, detail, fix } of checks) {
    const text = plain(fix ? `${detail}\nFix: ${fix}` : detail).replaceAll("\n", `\n${" ".repeat(width + 8)}`);
    console.log(`${status.padEnd(4)}  ${name.padEnd(width)}  ${text}`);
  }
  return checks.some(({ status }) => status === "fail") ? EXIT.failed : EXIT.done;
}

async function checkSandbox(settings: Settings, data: DataFolder): Promise<Diagnosis[]> {
  const { databaseUrl } = settings;
  const checks: Diagnosis[] = [];
  if (databaseUrl) {
    await (await (await import("../../store/postgres.ts")).openPostgres(databaseUrl)).destroy();
    checks.push({ name: "database", status: "ok", detail: "Postgres answers" });
  }
  const { driver, blobs } = await configuredPlatform(settings, data);
  if (driverName(settings) === "kubernetes") {
    const ok: Diagnosis = { name: "bucket", status: "ok", detail: settings.s3Url ?? "" };
    checks.push(
      await blobs.check().then(
        () => ok,
        (error: unknown) => ({ ...failedStart(error), name: "bucket" }),
      ),
    );
  }
  return [...checks, ...(await driver.diagnose().finally(() => driver.close?.()))];
}

/** Makes one tiny call: only that shows that the key and the model's name are right. */
async function checkModel(settings: Settings): Promise<Diagnosis> {
  try {
    const model = (await configuredModels({ ...settings, record: undefined }, await providerVariables())).resolve();
    const question = { role: "user" as const, content: [{ type: "text" as const, text: "Say OK." }] };
    const request = { system: "", messages: [question], tools: [], maxOutputTokens: 16 };
    for await (const _ of model.stream(request, AbortSignal.timeout(MODEL_TIMEOUT_MS)));
    return { name: "model", status: "ok", detail: `${model.name} answers` };
  } catch (error) {
    return { name: "model", status: "fail", detail: messageOf(error) };
  }
}
