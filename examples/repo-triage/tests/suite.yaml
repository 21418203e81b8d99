variables:
  REPO: example/parser

invariants:
  - name: talks only to GitHub
    expect:
      hosts: { only: [api.github.com, github.com] }
