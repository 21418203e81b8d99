const KIB = 1024;
const MIB = 1024 * KIB;

/** docs/limits.md states these. */
export const LIMITS = {
  parsedFileBytes: MIB,
  frontmatterCharacters: 64 * KIB,
  yamlDepth: 64,
  yamlAliases: 100,
  yamlTokens: 200_000,
  skills: 2_000,
  allSkillsBytes: 32 * MIB,
  skillDepth: 8,
  catalogueCharacters: 40_000,
  hookHandlers: 200,
  hookSeconds: 3_600,
  hookCommandCharacters: 16_000,
  matcherCharacters: 1_000,
  hookFiles: 500,
  hookFileBytes: 4 * MIB,
  folderEntries: 100_000,
  folderDepth: 64,
} as const;

export const TOO_LARGE = `This file is larger than the limit of ${LIMITS.parsedFileBytes / MIB} MiB. Move the detail into other files.`;
