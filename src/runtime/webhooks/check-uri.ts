import { isIP } from "node:net";
import { isPublicAddress } from "../../egress/addresses.ts";
import { Ceiling } from "../../egress/ceiling.ts";
import { parseInternalHosts } from "../../egress/internal-hosts.ts";
import { targetOfUrl } from "../../egress/target.ts";
import { BerthError, messageOf } from "../../protocol/errors.ts";
import type { Settings } from "../../settings/settings.ts";

/** Refuses a URI that plainly cannot be reached. It does no DNS look-up, so each delivery is checked again. */
export function checkUri({ egressHosts = [], egressCeiling }: Settings, uri: string): void {
  const url = URL.parse(uri);
  const host = url && targetOfUrl(url)?.host;
  if (!host) throw unusable("It is not an http:// or https:// URL.");
  if (url.username || url.password) throw unusable("It holds a login. Remove it, and verify the signature instead.");
  try {
    new Ceiling(egressCeiling?.filter((pattern) => pattern !== "none")).check(host);
  } catch (error) {
    throw unusable(messageOf(error));
  }
  const isPrivate = isIP(host) ? !isPublicAddress(host) : /(^|\.)localhost$/.test(host);
  if (isPrivate && !parseInternalHosts(egressHosts).has(host)) {
    throw unusable(`${host} is a private or local address. The operator can declare it in BERTH_EGRESS_HOSTS.`);
  }
}

function unusable(reason: string): BerthError {
  return new BerthError("invalid_request", `A webhook's URI cannot be used. ${reason}`);
}
