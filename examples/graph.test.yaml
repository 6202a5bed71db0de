# The page comes first in the plan, and waits for the table. The export fails, so its button is never paid for.
version: 1
arguments:
  feature: reports
  check: make test
steps:
  - query: split this feature
    answer:
      value:
        - { title: Add the page, id: page, needs: [table] }
        - { title: Add the table, id: table, needs: [] }
        - { title: Add the export, id: export, needs: [] }
        - { title: Add its button, id: button, needs: [export, page] }
  - tool: worktree
    value: { path: /table }
  - query: Add the table
    reply: Done.
  - tool: merge
    value: { status: merged }
  - tool: worktree
    value: { path: /export }
  - query: Add the export
    reply: Done.
  - tool: merge
    value: { status: check_failed }
  - tool: worktree
    value: { path: /page }
  - query: Add the page
    reply: Done.
  - tool: merge
    value: { status: merged }
result: 2 of 4 tasks have landed.
