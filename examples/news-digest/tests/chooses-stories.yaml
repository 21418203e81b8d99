# It stops before the PDF, whose libraries need the real package index. To test that too, add its hosts as real_hosts.
input: Choose today's stories and write digest.json, but do not make the PDF yet.
web:
  https://text.npr.org/: <h1>Today</h1><p><a href="/ferry">The ferry runs again</a></p>
  https://text.npr.org/ferry: <h1>The ferry runs again</h1><p>The island ferry is back after a month of repairs.</p>
expect:
  tools: { used: url_context }
  hosts: { only: [text.npr.org, lite.cnn.com] }
  files:
    digest.json:
      contains: https://text.npr.org/ferry
      schema: { type: object, required: [title, themes] }
