input: Triage the open issues.
files:
  repo/src/lexer.py: "def lex(text): return text.split()\n"
setup: cd repo && git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm "Add the lexer"
web:
  https://api.github.com/repos/example/parser/labels:
    json: [{ name: bug }, { name: question }]
  https://api.github.com/repos/example/parser/issues:
    json:
      - number: 7
        title: Tabs are dropped
        body: It happens in lexer.py.
        labels: []
expect:
  skills: { used: triage }
  files:
    repo/src: unchanged
    triage.md: { contains: [Tabs are dropped, src/lexer.py] }
