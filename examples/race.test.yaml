version: 1
arguments:
  bug: the total
  check: make test
  models: [fast, smart]
steps:
  - race: 2
    winner: 1
  - tool: worktree
    value: { path: /smart }
  - query: the total
    model: smart
    reply: Fixed.
  - tool: exec
    value: { code: 0 }
  - tool: exec
    arguments: { command: make test, cwd: /smart }
    value: { code: 0 }
  - tool: merge
    arguments: { tree: /smart }
    value: { status: merged, commit: 91d4c2a }
result: Landed as 91d4c2a.
