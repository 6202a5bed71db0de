version: 1
recorded: true
arguments:
  goal: get the tests passing (python3 check.py)
steps:
  - query: |+
      Goal: get the tests passing (python3 check.py)

      Run the tests, pick one failure, fix its cause, and report.

    system: You are a careful programmer. You make one small change at a time, and never weaken a test.
    tools: [read, bash, edit, write]
    schema: '{"type": "object", "properties": {"summary": {"type": "string", "description": "What you changed, in one sentence."}, "test_command": {"type": "string", "description": "The shell command that runs all of the project''s tests."}}, "required": ["summary", "test_command"], "additionalProperties": false}'
    answer:
      summary: Made the total count quantities.
      test_command: python3 check.py
result:
  summary: Made the total count quantities.
  test_command: python3 check.py
