/** Finds a built worker. This file and the built chunks both sit two folders below the package root. */
export function workerUrl(name: string): URL {
  return new URL(`../../dist/${name}.js`, import.meta.url);
}
