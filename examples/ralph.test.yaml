version: 1
recorded: true
arguments:
  goal: get the tests passing (python3 check.py)
steps:
  - tool: theta_progress
    arguments:
      message: get the tests passing (python3 check.py)
      done: 0
      total: 10
  - query: |+
      Goal: get the tests passing (python3 check.py)

      Run the tests, pick one failure, fix its cause, and report.

    system: You are a careful programmer. You make one small change at a time, and never weaken a test.
    tools: [read, bash, edit, write]
    schema: '{"type": "object", "properties": {"summary": {"type": "string", "description": "What you changed, in one sentence."}, "test_command": {"type": "string", "description": "The shell command that runs all of the project''s tests."}}, "required": ["summary", "test_command"], "additionalProperties": false}'
    answer:
      summary: Made the total count quantities.
      test_command: python3 check.py
  - tool: bash
    arguments:
      command: python3 check.py
    error: |-
      {
        "failures": [
          {
            "test": "shipping is free from 50.00",
            "message": "got 495, expected 0"
          }
        ]
      }


      Command exited with code 1
    cause: execution
  - tool: theta_progress
    arguments:
      message: get the tests passing (python3 check.py)
      done: 1
      total: 10
  - query: |2-
        Goal: get the tests passing (python3 check.py)

        Run the tests, pick one failure, fix its cause, and report.

        Last round: Made the total count quantities.

      The tests then said:
      {
        "failures": [
          {
            "test": "shipping is free from 50.00",
            "message": "got 495, expected 0"
          }
        ]
      }


      Command exited with code 1
    system: You are a careful programmer. You make one small change at a time, and never weaken a test.
    tools: [read, bash, edit, write]
    schema: '{"type": "object", "properties": {"summary": {"type": "string", "description": "What you changed, in one sentence."}, "test_command": {"type": "string", "description": "The shell command that runs all of the project''s tests."}}, "required": ["summary", "test_command"], "additionalProperties": false}'
    answer:
      summary: Made shipping free at exactly 50.00.
      test_command: python3 check.py
  - tool: bash
    arguments:
      command: python3 check.py
    value: |
      {
        "failures": []
      }
result: The tests pass. Made shipping free at exactly 50.00.
