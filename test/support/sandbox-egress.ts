import type { Lease } from "../../src/disks/disks.ts";
import { createAuthority } from "../../src/egress/authority.ts";
import { Egress } from "../../src/egress/egress.ts";
import type { Network } from "../../src/protocol/environment.ts";
import { loopbackWiring } from "./loopback-wiring.ts";

/** Puts a lease behind the real proxy, which can reach loopback and nothing else. */
export async function connectToEgress(lease: Lease, internalHosts: string[], network: Network, onDecision = () => {}) {
  const [authority, wiring] = await Promise.all([createAuthority(), loopbackWiring()]);
  const egress = new Egress({ authority: async () => authority, internalHosts, ...wiring });
  const readSecret = () => Promise.reject(new Error("These rules name no credential."));
  const { close, ...session } = egress.open({ network, placeholders: [], readSecret, onDecision });
  const certificates = async () => `${authority.certificate}\n${wiring.extraCertificates}`;
  lease.connect({ ...session, certificates });
  return close;
}
