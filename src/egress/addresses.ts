import { networkInterfaces } from "node:os";
import ipaddr from "ipaddr.js";

const GLOBAL_IPV6 = ipaddr.parseCIDR("2000::/3");
const NAT64 = ipaddr.parseCIDR("64:ff9b::/96");
/** Azure serves each machine's configuration at this address, which is in a public range. */
const AZURE_WIRE_SERVER = "168.63.129.16";

/** Returns true if the address is on the public internet and is not one of this machine's own. */
export function isPublicAddress(text: string, ownAddresses = interfaceAddresses()): boolean {
  if (!ipaddr.isValid(text)) return false;
  const address = unwrap(text);
  if (address.range() !== "unicast") return false;
  if (address.kind() === "ipv6" && !address.match(GLOBAL_IPV6)) return false;
  return ![AZURE_WIRE_SERVER, ...ownAddresses].some((own) => unwrap(own).toString() === address.toString());
}

/** A mapped or NAT64 address is judged as the IPv4 address that it leads to. */
function unwrap(text: string): ipaddr.IPv4 | ipaddr.IPv6 {
  const address = ipaddr.process(text.replace(/%.*/, ""));
  const translated = address.kind() === "ipv6" && address.match(NAT64);
  return translated ? ipaddr.fromByteArray(address.toByteArray().slice(12)) : address;
}

function interfaceAddresses(): string[] {
  return Object.values(networkInterfaces()).flatMap((list = []) => list.map(({ address }) => address));
}
