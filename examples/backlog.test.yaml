# One task has landed on an earlier night, one lands after a question and a failed check, and one, whose
# earlier commit was reverted, is given up.
version: 1
arguments:
  check: make test
steps:
  - tool: exec # git log
    value:
      stdout: "cccccccccccccccccccccccccccccccccccccccc\nThis reverts commit bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb.\n\0\
        bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb\nBacklog-Item: be01ecee08\n\0\
        aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa\nBacklog-Item: 9872de66c3\n\0"
  - tool: read
    value: |
      - [x] Plan it
      - [ ] Add import
      * [ ] Add **export**, in a format
        that others can read
        - with a header
      - [ ] Make it faster
  - tool: worktree
    arguments: { target: theta/backlog, check: make test }
    value: { path: /export }
  - query: "  - with a header"
    reply: "**Question:** CSV or JSON?"
  - tool: ask_human
    value: CSV
  - query: CSV
    reply: I added it.
  - tool: exec # git log
    value: { code: 0 }
  - tool: exec # git checkout, of the list
    value: { code: 0 }
  - tool: merge
    value: { status: check_failed, output: FAILED test_export }
  - query: FAILED test_export
    reply: I mended it.
  - tool: exec # git log
    value: { code: 0 }
  - tool: exec # git checkout, of the list
    value: { code: 0 }
  - tool: merge
    arguments:
      message: "Add export, in a format that others can read\n\nBacklog-Item: efdb4e4494"
    value: { status: merged }
  - tool: worktree
    value: { path: /faster }
  - query: Make it faster
    reply: "I tried a cache.\nGAVE UP: it is no faster."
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
