id: weekly-digest
base_agent: antigravity-preview-latest

environment:
  type: remote
  network:
    # The notes are private, and the job needs no network.
    allowlist: []
