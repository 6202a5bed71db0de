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
  - tool: worktree
    value:
      path: /<trees>/54f99e4f20/2
      branch: theta-54f99e4f20/2
      base: 27f7a454bb4f700336acffe4a67219580eebb608
  - tool: folder
    arguments:
      path: /<trees>/54f99e4f20/2
  - query: 'Make this test pass, by fixing the code and not the test: total counts quantities (got 350, expected 600)'
    tools: [read, edit, write]
    reply: Made the total count quantities.
  - tool: exec
    arguments:
      command: git add --intent-to-add . && git diff HEAD
    value:
      code: 0
      stdout: "diff --git a/basket.py b/basket.py\nindex efffd3c..1a753eb 100644\n--- a/basket.py\n+++ b/basket.py\n@@ -3,7 +3,7 @@\n \n def total(lines):\n     \"\"\"The price of all the lines, each a pair of a unit price in cents and a quantity.\"\"\"\n-    return sum(price for price, quantity in lines)\n+    return sum(price * quantity for price, quantity in lines)\n \n \n def shipping(cents):\n"
      stderr: ''
  - query: |-
      Review this fix for total counts quantities. Give your objection, or null if it is sound.
      diff --git a/basket.py b/basket.py
      index efffd3c..1a753eb 100644
      --- a/basket.py
      +++ b/basket.py
      @@ -3,7 +3,7 @@

       def total(lines):
           """The price of all the lines, each a pair of a unit price in cents and a quantity."""
      -    return sum(price for price, quantity in lines)
      +    return sum(price * quantity for price, quantity in lines)


       def shipping(cents):
    tools: [read]
    schema: '{"type": "object", "properties": {"value": {"type": ["string", "null"]}}, "required": ["value"]}'
    answer:
      value: null
  - tool: merge
    arguments:
      tree: .
      message: Fix total counts quantities
      check:
        - node
        - -e
        - |-
          const [command, ...others] = process.argv.slice(1)
          const report = JSON.parse(child_process.spawnSync(command, { shell: true }).stdout)
          assert.deepEqual(report.failures.filter(each => !others.includes(each.test)), [])
        - --
        - python3 check.py
        - shipping is free from 50.00
    value:
      status: merged
      commit: a578f6ebe5d2c609f6dc57d4b3b18aac5d8b07d1
      files: [basket.py]
      output: ''
  - tool: worktree
    value:
      path: /<trees>/54f99e4f20/1
      branch: theta-54f99e4f20/1
      base: 27f7a454bb4f700336acffe4a67219580eebb608
  - tool: folder
    arguments:
      path: /<trees>/54f99e4f20/1
  - query: 'Make this test pass, by fixing the code and not the test: shipping is free from 50.00 (got 495, expected 0)'
    tools: [read, edit, write]
    reply: Made shipping free at exactly 50.00.
  - tool: exec
    arguments:
      command: git add --intent-to-add . && git diff HEAD
    value:
      code: 0
      stdout: "diff --git a/basket.py b/basket.py\nindex efffd3c..9e13f22 100644\n--- a/basket.py\n+++ b/basket.py\n@@ -8,4 +8,4 @@ def total(lines):\n \n def shipping(cents):\n     \"\"\"Orders of 50.00 or more are sent for free.\"\"\"\n-    return 0 if cents > 5000 else 495\n+    return 0 if cents >= 5000 else 495\n"
      stderr: ''
  - query: |-
      Review this fix for shipping is free from 50.00. Give your objection, or null if it is sound.
      diff --git a/basket.py b/basket.py
      index efffd3c..9e13f22 100644
      --- a/basket.py
      +++ b/basket.py
      @@ -8,4 +8,4 @@ def total(lines):

       def shipping(cents):
           """Orders of 50.00 or more are sent for free."""
      -    return 0 if cents > 5000 else 495
      +    return 0 if cents >= 5000 else 495
    tools: [read]
    schema: '{"type": "object", "properties": {"value": {"type": ["string", "null"]}}, "required": ["value"]}'
    answer:
      value: null
  - tool: merge
    arguments:
      tree: .
      message: Fix shipping is free from 50.00
      check:
        - node
        - -e
        - |-
          const [command, ...others] = process.argv.slice(1)
          const report = JSON.parse(child_process.spawnSync(command, { shell: true }).stdout)
          assert.deepEqual(report.failures.filter(each => !others.includes(each.test)), [])
        - --
        - python3 check.py
        - total counts quantities
    value:
      status: merged
      commit: 7c10f496203220235ece73d488a8852702fc32c1
      files: [basket.py]
      output: ''
result: |-
  total counts quantities: fixed
  shipping is free from 50.00: fixed
