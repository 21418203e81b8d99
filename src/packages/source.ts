/** One file of a skill or an agent. Packages hold regular files only. */
export interface PackageFile {
  /** Relative, with forward slashes. */
  path: string;
  content: Uint8Array;
  executable: boolean;
}

/** One state of a package that never changes. */
export interface Release {
  /** A git commit or an OCI digest. */
  pin: string;
  /** Semver, where the package has one. */
  version?: string;
}

/** Where one package's releases come from. */
export interface PackageSource {
  /** The same for every spelling of this source, and free of logins. */
  readonly id: string;
  /** The versions on offer, in any order. Asking for them fetches no package. */
  versions(): Promise<string[]>;
  /** `ref` is one of those versions, a tag, a branch or a pin. With none, the source's default is meant. */
  release(ref?: string): Promise<Release>;
  /** Verified against the pin. */
  files(pin: string): Promise<PackageFile[]>;
}
