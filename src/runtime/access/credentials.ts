import { randomUUID } from "node:crypto";
import { RESERVED_HEADERS } from "../../egress/headers.ts";
import { checkHostPattern } from "../../egress/rules.ts";
import type { Secret } from "../../egress/secrets.ts";
import {
  type CreateCredential,
  CreateCredentialSchema,
  type Credential,
  type CredentialFields,
  type OAuthFields,
  type UpdateCredential,
} from "../../protocol/credential.ts";
import { BerthError } from "../../protocol/errors.ts";
import type { Fetch } from "../../protocol/fetch.ts";
import { mapPage, type Page, type PageQuery } from "../../protocol/paging.ts";
import { patched } from "../../protocol/update-mask.ts";
import { validate } from "../../protocol/validate.ts";
import type { CredentialRecord, CredentialStore } from "../../store/credential-store.ts";
import { refreshGrant } from "./oauth-refresh.ts";

/** Write-only secrets. Only `secret` gives one out, and only the proxy and the MCP client call it. */
export class Credentials {
  /** A refresh token may be good for one use, so requests that come together share a refresh. */
  private readonly refreshing = new Map<string, Promise<string>>();

  constructor(
    private readonly store: CredentialStore,
    private readonly fetch: Fetch,
  ) {}

  async create(project: string, { id = randomUUID(), ...fields }: CreateCredential): Promise<Credential> {
    const taken = new BerthError("aborted", `The credential "${id}" exists. Update it, or use another id.`);
    // Asked first, since the exchange may use the refresh token up.
    if (await this.store.find(project, id)) throw taken;
    const now = new Date().toISOString();
    const shown: Credential = { id, type: fields.type, status: "active", create_time: now, update_time: now };
    if (await this.store.insert(project, id, { shown, ...(await this.proven(fields)) })) return shown;
    throw taken;
  }

  async view(project: string, id: string): Promise<Credential> {
    return (await this.record(project, id)).shown;
  }

  async list(project: string, query: PageQuery): Promise<Page<Credential>> {
    return mapPage(await this.store.list(project, query), ({ shown }) => shown);
  }

  async update(project: string, id: string, changes: UpdateCredential, mask?: string[]): Promise<Credential> {
    const { fields: current } = await this.record(project, id);
    if (changes.type !== current.type) {
      throw new BerthError("invalid_request", `"${id}" is a ${current.type}. To change its type, delete it first.`);
    }
    const fields = validate(CreateCredentialSchema, patched<object>(current, changes, mask));
    if (movesStoredSecrets(current, fields, changes)) {
      const message = `"${id}" was made for another token server. Send client_secret and refresh_token with the new token_url.`;
      throw new BerthError("invalid_request", message);
    }
    const next = await this.proven(fields);
    const update_time = new Date().toISOString();
    await this.store.update(project, id, ({ shown }) => ({ shown: { ...shown, update_time }, ...next }));
    return this.view(project, id);
  }

  async delete(project: string, id: string): Promise<void> {
    if (!(await this.store.delete(project, id))) throw missing(id);
  }

  /** Refuses a reference that could not work: a header needs a token, and a variable needs a placeholder's secret. */
  async checkUse(project: string, id: string, use: "header" | "variable"): Promise<void> {
    const { type } = await this.view(project, id);
    if ((type === "environment_variable") === (use === "variable")) return;
    const place = use === "header" ? 'in "env"' : "in an allowlist rule or an MCP server";
    throw new BerthError("invalid_request", `The credential "${id}" is of type ${type}. Name it ${place}.`);
  }

  async secret(project: string, id: string): Promise<Secret> {
    const { fields, access } = await this.record(project, id);
    switch (fields.type) {
      case "bearer_token": {
        const { header_name: name = "Authorization", prefix = "Bearer", token } = fields;
        return { kind: "header", name, prefix, token };
      }
      case "oauth2": {
        const token = access && access.expiresAt > Date.now() ? access.token : await this.renewed(project, id, fields);
        return { kind: "header", name: "Authorization", prefix: "Bearer", token };
      }
      case "environment_variable": {
        const { value, injection_location, trusted_domains: trustedDomains } = fields;
        return { kind: "placeholder", value, locations: [injection_location].flat(), trustedDomains };
      }
    }
  }

  private async record(project: string, id: string): Promise<CredentialRecord> {
    const record = await this.store.find(project, id);
    if (record) return record;
    throw missing(id);
  }

  /** Fails now for what would fail in the middle of a run. */
  private async proven(fields: CredentialFields): Promise<Omit<CredentialRecord, "shown">> {
    const problem = problemWith(fields);
    if (problem) throw new BerthError("invalid_request", problem);
    if (fields.type === "environment_variable") fields.trusted_domains.forEach(checkHostPattern);
    if (fields.type !== "oauth2") return { fields };
    const { access, refreshToken } = await refreshGrant(fields, this.fetch);
    return { fields: { ...fields, refresh_token: refreshToken }, access };
  }

  private renewed(project: string, id: string, fields: OAuthFields): Promise<string> {
    const key = `${project}/${id}`;
    const renewal =
      this.refreshing.get(key) ?? this.renew(project, id, fields).finally(() => this.refreshing.delete(key));
    this.refreshing.set(key, renewal);
    return renewal;
  }

  private async renew(project: string, id: string, used: OAuthFields): Promise<string> {
    const isUnchanged = ({ fields }: CredentialRecord): boolean => JSON.stringify(fields) === JSON.stringify(used);
    try {
      const { access, refreshToken } = await refreshGrant(used, this.fetch);
      const fields = { ...used, refresh_token: refreshToken };
      await this.store.update(project, id, (record) => (isUnchanged(record) ? { ...record, fields, access } : record));
      return access.token;
    } catch (error) {
      // Another process may have spent the refresh token a moment ago.
      const record = await this.record(project, id);
      if (!isUnchanged(record) && record.access) return record.access.token;
      throw error;
    }
  }
}

/** Whether a change of `token_url` would hand another server secrets that the caller did not give. */
function movesStoredSecrets(current: CredentialFields, next: CredentialFields, given: UpdateCredential): boolean {
  if (current.type !== "oauth2" || next.type !== "oauth2" || given.type !== "oauth2") return false;
  const areGiven = next.client_secret === given.client_secret && next.refresh_token === given.refresh_token;
  return !areGiven && new URL(next.token_url).origin !== new URL(current.token_url).origin;
}

/** Never quotes the secret. */
function problemWith(fields: CredentialFields): string | undefined {
  if (fields.type === "bearer_token") {
    const { header_name: name = "", prefix = "Bearer", token } = fields;
    if (RESERVED_HEADERS.includes(name.toLowerCase())) return `The proxy sets ${name} itself. Use another header.`;
    if (prefix && /^(bearer|basic|token) /i.test(token)) {
      return 'The token starts with a scheme, so the header would have two. Give the bare token, or the prefix "".';
    }
  }
  if (fields.type !== "environment_variable" || ![fields.injection_location].flat().includes("header"))
    return undefined;
  return /[\r\n\0]/.test(fields.value) ? "A header holds one line. Take the line break out of the value." : undefined;
}

function missing(id: string): BerthError {
  return new BerthError(
    "not_found",
    `There is no credential "${id}". Create it, for example with: berth secret set ${id}`,
  );
}
