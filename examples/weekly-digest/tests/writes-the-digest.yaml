input: Write this week's digest.
expect:
  skills: { used: weekly-digest }
  answer: { contains: digest.md }
  files:
    digest.md:
      contains: [Highlights, Decisions, Follow-ups, Links, 2026-03-03-incident-review]
