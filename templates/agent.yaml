id: "AGENT_ID"
base_agent: antigravity-preview-latest

environment:
  type: remote
  network:
    # The hosts that the sandbox may reach. An empty list means none. To add a host, write:
    #
    # allowlist:
    #   - domain: api.example.com
    allowlist: []
