id: news-digest
base_agent: antigravity-preview-latest

# No search: its results would lead to hosts that are not allowed.
tools:
  - type: code_execution
  - type: url_context

environment:
  type: remote
  network:
    allowlist:
      # The sites in workspace/sources.txt.
      - domain: text.npr.org
      - domain: lite.cnn.com
      # For pip, to install what the pdf-report skill needs.
      - domain: pypi.org
      - domain: files.pythonhosted.org
