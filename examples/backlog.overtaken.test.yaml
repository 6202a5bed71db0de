# Another night lands the task while this one works on it, so its merge is empty.
version: 1
arguments:
  check: make test
  label: agents
steps:
  - tool: exec # git log
    value: { code: 0 }
  - tool: exec # git fetch
    value: { code: 0 }
  - tool: exec # gh issue list
    value: { stdout: '[{"number": 1, "title": "Add export", "body": "As CSV."}]' }
  - tool: worktree
    value: { path: /export }
  - tool: exec # git log
    value: { code: 0 }
  - query: As CSV.
    answer: { outcome: done, text: I added it. }
  - tool: merge
    value: { status: empty }
  - tool: exec # git log
    value: { stdout: "Add export\n\nTheta-Task: Closes #1\n" }
result: The work is on theta/backlog.
