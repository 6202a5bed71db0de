# Of two issues, one has landed on an earlier night. The other has a conflict, and then goes into the same pull request.
version: 1
arguments:
  check: make test
  label: agents
  pull_request: true
steps:
  - tool: exec # git log
    value: { stdout: "Add import\n\nTheta-Task: Closes #12\n" }
  - tool: exec # gh issue list
    value:
      stdout: '[{"number": 12, "title": "Add import", "body": ""}, {"number": 1, "title": "Add export", "body": "As CSV."}]'
  - tool: worktree
    value: { path: /export }
  - tool: exec # git log
    value: { code: 0 }
  - query: As CSV.
    answer: { outcome: done, text: I added it. }
  - tool: merge
    value: { status: conflict, output: files.py is in conflict }
  - tool: exec # git log
    value: { code: 0 }
  - query: files.py is in conflict
    answer: { outcome: done, text: I kept both. }
  - tool: merge
    arguments: { message: "Add export\n\nTheta-Task: Closes #1\nTheta-From: agents" }
    value: { status: merged }
  - tool: exec # git push, and gh pr list
    value: { stdout: '[{"number": 7}]' }
  - tool: run_report
    value: All is well.
  - tool: exec
    arguments:
      command: gh pr edit "$BRANCH" --body-file -
      stdin: All is well.
    value: { stdout: "https://example.com/shop/pull/7\n" }
result: https://example.com/shop/pull/7
