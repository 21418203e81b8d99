id: release-notes
base_agent: antigravity-preview-latest

environment:
  type: remote
  network:
    allowlist: []
