import type { Variables } from "../../bundle/manifest-values.ts";

/**
 * Variables that let agent.yaml be read without anyone's values: each stands for itself. `used` gathers the names
 * that were asked for, however the YAML spells them.
 */
export function standIns(yaml: string, used = new Set<string>()): Variables {
  const urls = new Set([...yaml.matchAll(/url["']?: *["']?\$\{(\w+)\}/gi)].map(([, name]) => name));
  return new Proxy<Variables>(
    {},
    {
      getOwnPropertyDescriptor: () => ({ configurable: true }),
      get(_, key) {
        const name = String(key);
        used.add(name);
        return `${urls.has(name) ? "https://" : ""}\${${name}}`;
      },
    },
  );
}
