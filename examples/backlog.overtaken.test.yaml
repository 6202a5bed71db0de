# Another night lands the task while this one works on it, so this one merges nothing.
version: 1
arguments:
  check: make test
  label: agents
steps:
  - tool: exec # git log
    value: { code: 0 }
  - tool: exec # git branch
    value: { code: 0 }
  - tool: exec # gh issue list
    value: { stdout: '[{"number": 1, "title": "Add export", "body": "As CSV."}]' }
  - tool: worktree
    value: { path: /export }
  - query: As CSV.
    reply: I added it.
  - tool: exec # git log
    value: { stdout: "Add export\n\nCloses #1\n" }
result: The work is on theta/backlog.
