input: Check the draft's wording, but do not edit it yet.
expect:
  skills: { used: plain-words }
  files: { draft.md: unchanged }
