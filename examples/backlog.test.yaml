# One task has landed on an earlier night, one lands after a question, a failed check and a hook's
# refusal, and one, whose earlier commit was reverted, is given up.
version: 1
arguments:
  check: make test
steps:
  - tool: exec # git log
    value:
      stdout: "cccccccccccccccccccccccccccccccccccccccc\nThis reverts commit bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb.\n\0\
        bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb\nTheta-Task: be01ecee08\n\0\
        aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa\nTheta-Task: 9872de66c3\n\0"
  - tool: read
    value: |
      - [x] Plan it
      - [ ] Add import
      * [ ] Add **export**, in a format
        that others can read
        - with a header
      - [ ] Make it faster
  - tool: exec # git log, of the tasks
    value: { code: 0 }
  - tool: exec # git log, of your edits to the list
    value: { code: 0 }
  - tool: worktree
    arguments: { target: theta/backlog, check: make test }
    value: { path: /export }
  - tool: exec # git log
    value: { code: 0 }
  - query: "  - with a header"
    answer: { outcome: question, text: "CSV or JSON?" }
  - tool: ask_human
    value: CSV
  - query: CSV
    answer: { outcome: done, text: I added it. }
  - tool: exec # git checkout, of the list
    value: { code: 0 }
  - tool: merge
    value: { status: check_failed, output: FAILED test_export }
  - tool: exec # git log
    value: { code: 0 }
  - query: FAILED test_export
    answer: { outcome: done, text: I mended it. }
  - tool: exec # git checkout, of the list
    value: { code: 0 }
  - tool: merge
    error: "git or a hook refused the commit: the subject needs a type"
  - query: the subject needs a type
    answer: { outcome: done, text: I worded it., subject: "feat: add export" }
  - tool: exec # git checkout, of the list
    value: { code: 0 }
  - tool: merge
    arguments: { message: "feat: add export\n\nTheta-Task: efdb4e4494\nTheta-From: TODO.md" }
    value: { status: merged }
  - tool: worktree
    value: { path: /faster }
  - tool: exec # git log
    value: { code: 0 }
  - query: Make it faster
    answer: { outcome: gave_up, text: A cache is no faster. }
  - tool: worktree
    value: { path: /ticks }
  - tool: exec # git show
    value: { stdout: as it was }
  - tool: read
    value: |
      - [ ] Add import
      * [ ] Add **export**, in a format
        that others can read
        - with a header
      - [ ] Make it faster
  - tool: exec # git log, of the tasks
    value: { code: 0 }
  - tool: exec # git log, of your edits to the list
    value: { code: 0 }
  - tool: write
    arguments:
      path: /ticks/TODO.md
      content: |
        - [x] Add import
        * [x] Add **export**, in a format
          that others can read
          - with a header
        - [ ] Make it faster
    value: written
  - tool: merge
    value: { status: merged }
result: The work is on theta/backlog.
