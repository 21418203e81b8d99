id: repo-triage
base_agent: antigravity-preview-latest

environment:
  type: remote
  sources:
    - type: repository
      source: https://github.com/${REPO}.git
      target: /workspace/repo
  env:
    REPO: ${REPO}
  network:
    # The proxy adds the token, so the agent never holds it. Store it with `berth secret set github`.
    allowlist:
      # Reads this repository's issues and labels. It cannot comment, label or close.
      - domain: api.github.com
        credential: github
        methods: [GET]
        paths:
          - /repos/${REPO}/issues
          - /repos/${REPO}/labels
      # Fetches this repository. A push goes to git-receive-pack, which is not listed.
      - domain: github.com
        credential: github
        methods: [GET, POST]
        paths:
          - /${REPO}.git/info/refs
          - /${REPO}.git/git-upload-pack
