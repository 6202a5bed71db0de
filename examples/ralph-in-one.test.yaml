version: 1
recorded: true
arguments:
  goal: get the tests passing (python3 check.py)
steps:
  - query: |
      Goal: get the tests passing (python3 check.py)

      Earlier rounds did this: []
      Run the tests, pick one failure, fix its cause, and run them again.
    tools: [read, bash, edit, write]
    schema: '{"type": "object", "properties": {"done": {"type": "boolean", "description": "True only if you ran the tests after your change, and all of them passed."}, "summary": {"type": "string"}}, "required": ["done", "summary"], "additionalProperties": false}'
    answer:
      done: false
      summary: Made the total count quantities.
  - query: |
      Goal: get the tests passing (python3 check.py)

      Earlier rounds did this: ["Made the total count quantities."]
      Run the tests, pick one failure, fix its cause, and run them again.
    tools: [read, bash, edit, write]
    schema: '{"type": "object", "properties": {"done": {"type": "boolean", "description": "True only if you ran the tests after your change, and all of them passed."}, "summary": {"type": "string"}}, "required": ["done", "summary"], "additionalProperties": false}'
    answer:
      done: true
      summary: Made shipping free at exactly 50.00.
result: |-
  Made the total count quantities.
  Made shipping free at exactly 50.00.
