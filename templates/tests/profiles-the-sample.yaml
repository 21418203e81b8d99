# `berth test` runs each case in this folder in a clean sandbox.
input: Profile the data and tell me what needs cleaning.
expect:
  skills: { used: profile-csv }
  files:
    sample-orders.csv: unchanged
    report.md: { contains: Needs attention }
