import { isInWorkspace, replaceAgentPaths, scriptsOf } from "../../bundle/hooks/command-paths.ts";
import { type PinnedFile, PRISTINE_ROOT } from "../../sandbox/sandbox.ts";

/** Matches the places where a command enters, runs or expands a path, so that what lies in or beside it counts. */
const ENTERED = new RegExp(
  [
    /(?:(?<![\w.-])(?:cd|pushd|find|run-parts|source|(?:ba|da)?sh|python[\d.]*|node|perl|ruby)|(?<!\S)\.)(?: +-\S+)* +["']?[./][^\s;|&]*/,
    /PATH=\S+/,
    // This matches a glob, but not the pattern of a comparison or a `case`.
    /(?<![=~] )(?<=\s)[./][^\s*]*\*[^\s;|)]*(?=[\s;]|$)(?! *\))/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "g",
);

/**
 * Nothing that the agent adds lies beside the copy, and a script that was never supplied is missing from it. Other
 * paths keep their spelling, since a guard may be looking for them in the call. Their files are put back in place.
 */
export function onPristineCopy(command: string, files: PinnedFile[]): string {
  const scripts = scriptsOf(command).filter((path) => !isInWorkspace(path));
  const isFixed = (path: string): boolean => files.some((file) => `${file.path}/`.startsWith(`${path}/`));
  const point = (text: string, isMoved: (path: string) => boolean): string =>
    replaceAgentPaths(text, (path) => (isMoved(path) ? PRISTINE_ROOT + path : undefined));
  return point(command, (path) => scripts.includes(path)).replace(ENTERED, (place) => point(place, isFixed));
}
