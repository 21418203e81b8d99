import type { Manifest } from "../bundle/manifest.ts";
import { type Network, type NetworkRule, rulesOf } from "../protocol/environment.ts";
import { BerthError } from "../protocol/errors.ts";
import type { EgressDecision } from "../protocol/events.ts";

/** The public registries of npm, Python, Go, Rust, Ruby, Java and Debian's and Ubuntu's packages. */
export const PACKAGE_REGISTRIES = [
  ...["registry.npmjs.org", "registry.yarnpkg.com", "pypi.org", "files.pythonhosted.org"],
  ...[
    "proxy.golang.org",
    "sum.golang.org",
    "index.crates.io",
    "static.crates.io",
    "rubygems.org",
    "index.rubygems.org",
  ],
  ...["repo.maven.apache.org", "repo1.maven.org", "deb.debian.org", "security.debian.org"],
  ...["archive.ubuntu.com", "security.ubuntu.com", "ports.ubuntu.com"],
];

/** The rules for a turn at the terminal: agent.yaml's or the default, and the hosts of `--allow`. */
export function networkOf(
  { environment }: Manifest,
  hasRepository: boolean,
  allowed: string[] = [],
): Network | undefined {
  const { network, environment_id } = environment ?? {};
  if (environment_id && !network) {
    if (allowed.length === 0) return undefined;
    throw new BerthError(
      "invalid_request",
      "--allow cannot add to the rules of an existing environment. Give `network` in agent.yaml.",
    );
  }
  if (network && allowed.length === 0) return network;
  const reads = PACKAGE_REGISTRIES.map((domain): NetworkRule => ({ domain, methods: ["GET", "HEAD"] }));
  const rules = network ? rulesOf(network) : hasRepository ? reads : allowed.length > 0 ? [] : rulesOf(undefined);
  return { allowlist: [...rules, ...allowed.map((domain) => ({ domain }))] };
}

/** Whether it was the allowlist that refused a host. No flag opens a private address, or lifts the server's ceiling. */
export function isAllowable({ reason = "" }: EgressDecision): boolean {
  return /not in the allowlist|the network is disabled/.test(reason);
}
