import type { CreateEnvironment, Environment } from "../../protocol/environment-resource.ts";
import { BerthError, unlessMissing } from "../../protocol/errors.ts";
import type { Page, PageQuery } from "../../protocol/paging.ts";
import { redacted } from "../../protocol/redact.ts";
import type { EnvironmentRecord, EnvironmentStore } from "../../store/environment-store.ts";
import type { Environments } from "./environments.ts";
import { DAY_MS } from "./loose-disks.ts";

const NO_SELF_HOSTED =
  'Berth does not support "self_hosted" environments, nor their "custom_config" and "system_instruction". ' +
  "Its sandboxes already run on your own machines: create an ordinary environment.";

/** Environments as the API shows them, from creation to deletion or expiry. */
export class EnvironmentResources {
  constructor(
    private readonly environments: Environments,
    private readonly store: EnvironmentStore,
    /** 0 for never. */
    private readonly idleDays: number,
  ) {}

  /** One that is `kept` never expires. */
  async create(project: string, request: CreateEnvironment, { kept = false } = {}): Promise<Environment> {
    const { from_environment, mode, custom_config, system_instruction, ...config } = request;
    if (mode === "self_hosted" || custom_config !== undefined || system_instruction) {
      throw new BerthError("invalid_request", NO_SELF_HOSTED);
    }
    if (from_environment && (config.sources?.length || config.env)) {
      const message =
        'A fork has the "sources" and "env" of its original. Leave them out, and upload files afterwards.';
      throw new BerthError("invalid_request", message);
    }
    const record = from_environment
      ? await this.environments.fork(project, from_environment, { network: config.network })
      : await this.environments.resolve(project, config);
    await this.environments.requireSeeded(record).catch(async (error: unknown) => {
      await this.delete(project, record.id);
      throw error;
    });
    if (kept) await this.store.update(record.id, { kept });
    return this.get(project, record.id);
  }

  async get(project: string, id: string): Promise<Environment> {
    return this.view(await this.environments.find(project, id), true);
  }

  async list(project: string, query: PageQuery): Promise<Page<Environment>> {
    const page = await this.store.list(project, query);
    const items = await Promise.all(page.items.map((record) => this.view(record, false)));
    return { ...page, items };
  }

  delete(project: string, id: string): Promise<void> {
    return this.environments.delete(project, id);
  }

  /** Frees the disks of idle environments, and those that crashes and abandoned uploads left. */
  async expire(): Promise<void> {
    const since = Date.now() - this.idleDays * DAY_MS;
    for (const idle of this.idleDays > 0 ? await this.store.idleSince(since) : []) {
      if (!this.environments.isOpen(idle.id))
        await this.environments.loose.discard(idle, () => this.store.expire(idle.id, since));
    }
    await this.environments.loose.sweep();
  }

  /** One whose files are lost must still be listed, so that it can be deleted. */
  private async view(record: EnvironmentRecord, needsFiles: boolean): Promise<Environment> {
    const { id, expiredAt, usedAt, kept } = record;
    const { repository: _, repositoryOrigin: __, ...config } = record.config;
    const measuring = expiredAt ? undefined : this.environments.disks.measure(id);
    const measured = await (needsFiles ? measuring : measuring?.catch(unlessMissing));
    const holders = await this.store.holders(id);
    const canExpire = this.idleDays > 0 && holders.length === 0 && !kept;
    const expires = expiredAt ?? (canExpire && usedAt + this.idleDays * DAY_MS);
    return {
      id,
      status: expiredAt ? "expired" : "active",
      mode: "on_demand",
      ...redacted(config),
      created: new Date(record.createdAt).toISOString(),
      updated: new Date(record.updatedAt).toISOString(),
      last_accessed: new Date(usedAt).toISOString(),
      file_count: measured?.files.toString(),
      size_bytes: measured?.bytes.toString(),
      expires: expires ? new Date(expires).toISOString() : undefined,
      held_by: holders.length > 0 ? holders : undefined,
    };
  }
}
