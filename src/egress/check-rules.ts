import { METHODS } from "node:http";
import type { NetworkRule } from "../protocol/environment.ts";
import { BerthError, messageOf } from "../protocol/errors.ts";
import type { Ceiling } from "./ceiling.ts";
import { isPublicHeader, RESERVED_HEADERS, transformOf } from "./headers.ts";
import { isPlainPath } from "./paths.ts";
import { checkHostPattern, normalizePattern } from "./rules.ts";

export const MAX_RULES = 1000;

/** Refuses any rule that could not be enforced as it is written. Messages never quote a header's value. */
export function checkRules(rules: NetworkRule[], ceiling: Ceiling): void {
  if (rules.length > MAX_RULES) {
    throw new BerthError("invalid_request", `network.allowlist has over ${MAX_RULES} rules. Use "*.host" patterns.`);
  }
  for (const [index, rule] of rules.entries()) {
    const problem = domainProblem(rule, ceiling) ?? secretProblem(rule) ?? methodProblem(rule) ?? pathProblem(rule);
    if (problem) throw new BerthError("invalid_request", `network.allowlist[${index}]: ${problem}`);
  }
}

function domainProblem({ domain }: NetworkRule, ceiling: Ceiling): string | undefined {
  try {
    checkHostPattern(domain);
    if (!domain.startsWith("*")) ceiling.check(normalizePattern(domain) ?? domain);
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}

function secretProblem(rule: NetworkRule): string | undefined {
  const headers = transformOf(rule);
  for (const [name, value] of headers) {
    // A malformed name may be a whole header line, with its secret.
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name)) {
      return 'a name in transform is not a header name. Write {"Header-Name": "value"}, with no colon or space in the name.';
    }
    if (RESERVED_HEADERS.includes(name.toLowerCase()))
      return `the proxy sets ${name} itself. Remove it from transform.`;
    if (/[^\t\x20-\x7e]/.test(value)) {
      return `the value of ${name} holds a line break or a character outside ASCII. Remove or encode it.`;
    }
  }
  if (rule.credential === "") return "credential is empty. Give the id of a credential, or leave it out.";
  if (rule.domain === "*" && (rule.credential || headers.some(([name]) => !isPublicHeader(name)))) {
    return 'a credential or secret header on "*" would be sent to any host that the agent picks. Put it in a rule for the host that needs it.';
  }
  return undefined;
}

function methodProblem({ methods }: NetworkRule): string | undefined {
  if (methods?.length === 0) return "methods is empty. List some, or leave it out to allow all.";
  const bad = methods?.find((method) => !METHODS.includes(method.toUpperCase()) || /^connect$/i.test(method));
  if (bad === undefined) return undefined;
  return `${JSON.stringify(bad)} is not a method that a rule can allow. Write one in each item, such as ["GET", "POST"].`;
}

function pathProblem({ paths }: NetworkRule): string | undefined {
  if (paths?.length === 0) return "paths is empty. List some, or leave it out to allow all.";
  const bad = paths?.find((path) => !isPlainPath(path) || /[?#*\s]|\/\//.test(path));
  if (bad === undefined) return undefined;
  return `${JSON.stringify(bad)} is not a path prefix. Write one such as "/repos/acme", with no wildcard, query, space or "..". It covers all below it.`;
}
