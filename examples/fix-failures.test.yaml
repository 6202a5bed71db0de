version: 1
recorded: true
arguments:
  test_command: python3 check.py
steps:
  - tool: exec
    arguments:
      command: python3 check.py
    value:
      code: 1
      stdout: |
        {
          "failures": [
            {
              "test": "total counts quantities",
              "message": "got 350, expected 600"
            },
            {
              "test": "shipping is free from 50.00",
              "message": "got 495, expected 0"
            }
          ]
        }
      stderr: ''
  - tool: exec
    arguments:
      command: [git, rev-parse, --absolute-git-dir]
    value:
      code: 0
      stdout: |
        /<project>/.git
      stderr: ''
  - tool: exec
    arguments:
      command:
        - git
        - worktree
        - add
        - --force
        - --detach
        - /<project>/.git/theta-fixes/0
    value:
      code: 0
      stdout: |
        HEAD is now at 27f7a45 Start
      stderr: |
        Preparing worktree (detached HEAD 27f7a45)
  - tool: exec
    arguments:
      command:
        - git
        - worktree
        - add
        - --force
        - --detach
        - /<project>/.git/theta-fixes/1
    value:
      code: 0
      stdout: |
        HEAD is now at 27f7a45 Start
      stderr: |
        Preparing worktree (detached HEAD 27f7a45)
  - timeout: 600
    expired: false
  - tool: folder
    arguments:
      path: /<project>/.git/theta-fixes/0
  - query: 'Make this test pass, by fixing the code and not the test: {"test":"total counts quantities","message":"got 350, expected 600"}'
    tools: [read, edit, write]
    reply: Made the total count quantities.
  - tool: exec
    arguments:
      command: python3 check.py
    value:
      code: 1
      stdout: |
        {
          "failures": [
            {
              "test": "shipping is free from 50.00",
              "message": "got 495, expected 0"
            }
          ]
        }
      stderr: ''
  - tool: exec
    arguments:
      command: [git, add, --all]
    value:
      code: 0
      stdout: ''
      stderr: ''
  - tool: exec
    arguments:
      command:
        - git
        - commit
        - --message
        - Fix total counts quantities
    value:
      code: 0
      stdout: |
        [detached HEAD caffaed] Fix total counts quantities
         1 file changed, 1 insertion(+), 1 deletion(-)
      stderr: ''
  - timeout: 600
    expired: false
  - tool: folder
    arguments:
      path: /<project>/.git/theta-fixes/1
  - query: 'Make this test pass, by fixing the code and not the test: {"test":"shipping is free from 50.00","message":"got 495, expected 0"}'
    tools: [read, edit, write]
    reply: Made shipping free at exactly 50.00.
  - tool: exec
    arguments:
      command: python3 check.py
    value:
      code: 1
      stdout: |
        {
          "failures": [
            {
              "test": "total counts quantities",
              "message": "got 350, expected 600"
            }
          ]
        }
      stderr: ''
  - tool: exec
    arguments:
      command: [git, add, --all]
    value:
      code: 0
      stdout: ''
      stderr: ''
  - tool: exec
    arguments:
      command:
        - git
        - commit
        - --message
        - Fix shipping is free from 50.00
    value:
      code: 0
      stdout: |
        [detached HEAD 7c10f49] Fix shipping is free from 50.00
         1 file changed, 1 insertion(+), 1 deletion(-)
      stderr: ''
  - tool: exec
    arguments:
      command:
        - git
        - -C
        - /<project>/.git/theta-fixes/0
        - rev-parse
        - HEAD
    value:
      code: 0
      stdout: |
        caffaeda5c849db9bea3cfaf617a5cbd7942c421
      stderr: ''
  - tool: exec
    arguments:
      command:
        - git
        - merge
        - --no-edit
        - caffaeda5c849db9bea3cfaf617a5cbd7942c421
    value:
      code: 0
      stdout: |
        Updating 27f7a45..caffaed
        Fast-forward
         basket.py | 2 +-
         1 file changed, 1 insertion(+), 1 deletion(-)
      stderr: ''
  - tool: exec
    arguments:
      command:
        - git
        - worktree
        - remove
        - --force
        - /<project>/.git/theta-fixes/0
    value:
      code: 0
      stdout: ''
      stderr: ''
  - tool: theta_progress
    arguments:
      message: merging
      done: 1
      total: 2
  - tool: exec
    arguments:
      command:
        - git
        - -C
        - /<project>/.git/theta-fixes/1
        - rev-parse
        - HEAD
    value:
      code: 0
      stdout: |
        7c10f496203220235ece73d488a8852702fc32c1
      stderr: ''
  - tool: exec
    arguments:
      command:
        - git
        - merge
        - --no-edit
        - 7c10f496203220235ece73d488a8852702fc32c1
    value:
      code: 0
      stdout: |
        Auto-merging basket.py
        Merge made by the 'ort' strategy.
         basket.py | 2 +-
         1 file changed, 1 insertion(+), 1 deletion(-)
      stderr: ''
  - tool: exec
    arguments:
      command:
        - git
        - worktree
        - remove
        - --force
        - /<project>/.git/theta-fixes/1
    value:
      code: 0
      stdout: ''
      stderr: ''
  - tool: theta_progress
    arguments:
      message: merging
      done: 2
      total: 2
result: |-
  total counts quantities: fixed
  shipping is free from 50.00: fixed
