import { readFile } from "node:fs/promises";
import { createAuthority, type KeyedCertificate } from "../../egress/authority.ts";
import { Egress } from "../../egress/egress.ts";
import type { Settings, Variables } from "../../settings/settings.ts";
import type { DataFolder } from "../data/data-folder.ts";

/** Tests replace these, so that nothing can leave the machine. */
export type Wiring = Pick<ConstructorParameters<typeof Egress>[0], "resolver" | "dialer" | "extraCertificates">;

export interface ConfiguredNetwork {
  egress: Egress;
  /** Berth's own authority, and those that the operator added, since a tunnel shows the sandbox the real certificate. */
  certificates(): Promise<string>;
}

export function configuredNetwork(
  settings: Settings,
  variables: Variables,
  data: DataFolder,
  wiring: Wiring = {},
): ConfiguredNetwork {
  const authority = once(
    async (): Promise<KeyedCertificate> =>
      JSON.parse(await data.secret("authority.json", async () => JSON.stringify(await createAuthority()))),
  );
  const variable = (name: string): string | undefined => variables[name.toLowerCase()] || variables[name] || undefined;
  const egress = new Egress({
    authority,
    internalHosts: settings.egressHosts,
    ceiling: settings.egressCeiling?.filter((pattern) => pattern !== "none"),
    upstreamProxy: { http: variable("HTTP_PROXY"), https: variable("HTTPS_PROXY"), bypass: variable("NO_PROXY") },
    ...wiring,
  });
  const certificates = once(async () => {
    // Node has already warned about a file that cannot be read.
    const extra = await readFile(variables.NODE_EXTRA_CA_CERTS ?? "", "utf8").catch(() => "");
    // Such a file may hold a private key too.
    const extraCertificates = extra.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
    return [(await authority()).certificate, ...extraCertificates, wiring.extraCertificates ?? ""].join("\n");
  });
  return { egress, certificates };
}

/** A failure is not remembered. */
function once<Value>(make: () => Promise<Value>): () => Promise<Value> {
  let value: Promise<Value> | undefined;
  return () => {
    value ??= make().catch((error) => {
      value = undefined;
      throw error;
    });
    return value;
  };
}
