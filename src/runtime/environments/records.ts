import { BerthError } from "../../protocol/errors.ts";
import type { EnvironmentRecord, EnvironmentStore } from "../../store/environment-store.ts";

/** Looks environments up, and says why when one cannot be used. */
export class Records {
  constructor(private readonly store: EnvironmentStore) {}

  /** Even one that has expired. */
  async find(project: string, id: string): Promise<EnvironmentRecord> {
    const environment = await this.store.find(project, id.replace(/^environments\//, ""));
    if (environment) return environment;
    throw new BerthError("not_found", `There is no environment "${id}". Send "remote" to start a new one.`);
  }

  async get(project: string, id: string): Promise<EnvironmentRecord> {
    const environment = await this.find(project, id);
    if (!environment.expiredAt) return environment;
    const day = new Date(environment.expiredAt).toISOString().slice(0, 10);
    const fix = 'Send "remote" to start a new one. BERTH_ENVIRONMENT_DAYS sets how long idle ones are kept.';
    throw new BerthError("not_found", `The environment "${id}" expired on ${day}, and its files are gone. ${fix}`);
  }

  /** Like `get`, and its idle time starts anew. */
  async inUse(project: string, id: string): Promise<EnvironmentRecord> {
    await this.store.touch(project, id.replace(/^environments\//, ""));
    return this.get(project, id);
  }
}
