import { existsSync, readFileSync, statSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";
import ignore, { type Ignore } from "ignore";

/** The patterns of one ignore file, which are relative to `base`. */
interface Layer {
  base: string;
  patterns: string[];
  matcher: Ignore;
}

/** A name that only a catch-all pattern matches. */
const ANY_NAME = "\u0001";

/** The git-ignore rules in force in one folder. */
export class IgnoreRules {
  private constructor(
    private readonly folder: string,
    private readonly layers: Layer[],
  ) {}

  /** The rules that `folder` inherits from the repository around it, if any. Its own file is not yet read. */
  static around(folder: string): IgnoreRules {
    let top = folder;
    while (!existsSync(join(top, ".git"))) {
      if (top === dirname(top)) return new IgnoreRules(folder, []);
      top = dirname(top);
    }
    let rules = new IgnoreRules(top, []).withFile(".git/info/exclude");
    for (const name of namesBetween(top, folder)) rules = rules.withOwnFile().enter(name);
    return rules;
  }

  static only(folder: string, patterns: string[]): IgnoreRules {
    return new IgnoreRules(folder, [layerFor(folder, folder, patterns)]);
  }

  withOwnFile(): IgnoreRules {
    return this.withFile(".gitignore");
  }

  ignores(name: string, isFolder: boolean): boolean {
    for (const { base, matcher } of this.layers.toReversed()) {
      const { ignored, unignored } = matcher.test(relative(base, join(this.folder, name)) + (isFolder ? "/" : ""));
      if (ignored || unignored) return ignored;
    }
    return false;
  }

  /** The rules for a subfolder. Even if it is ignored, what it holds is judged by its own name. */
  enter(name: string): IgnoreRules {
    const folder = join(this.folder, name);
    const reopen = (layer: Layer): Layer =>
      layer.matcher.ignores(`${relative(layer.base, folder)}/`) ? layerFor(folder, layer.base, layer.patterns) : layer;
    return new IgnoreRules(folder, this.layers.map(reopen));
  }

  /** Drops patterns such as `*` and `agents/**`, which would empty this folder, and keeps those such as `*.pem`. */
  withoutCatchAlls(): IgnoreRules {
    const layers = this.layers.map(({ base, patterns }) => {
      const probe = relative(base, join(this.folder, ANY_NAME));
      const specific = patterns.filter((pattern) => !layerFor(this.folder, base, [pattern]).matcher.ignores(probe));
      return layerFor(this.folder, base, specific);
    });
    return new IgnoreRules(this.folder, layers);
  }

  private withFile(name: string): IgnoreRules {
    const path = join(this.folder, name);
    if (!existsSync(path) || !statSync(path).isFile()) return this;
    const patterns = new TextDecoder().decode(readFileSync(path)).split(/\r?\n/);
    return new IgnoreRules(this.folder, [...this.layers, layerFor(this.folder, this.folder, patterns)]);
  }
}

export function namesBetween(outer: string, inner: string): string[] {
  return relative(outer, inner).split(sep).filter(Boolean);
}

/** `ignore` hides everything under an ignored folder, so the folders down to this one are un-ignored by depth. */
function layerFor(folder: string, base: string, patterns: string[]): Layer {
  const parents = namesBetween(base, folder).map((_, depth) => `!/${"*/".repeat(depth + 1)}`);
  const matcher = ignore({ ignorecase: false, allowRelativePaths: true }).add([...patterns, ...parents]);
  return { base, patterns, matcher };
}
