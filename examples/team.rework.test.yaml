version: 1
recorded: true
arguments:
  report: An order of exactly 50.00 was charged for shipping.
steps:
  - query: |-
      Find the cause of this bug, and change nothing.

      Report: An order of exactly 50.00 was charged for shipping.
    tools: [read, grep]
    schema: '{"type": "object", "properties": {"to": {"type": "string", "enum": ["programmer", "nobody"], "description": "\"nobody\" if the code is right as it is."}, "note": {"type": "string"}}, "required": ["to", "note"], "additionalProperties": false}'
    answer:
      to: programmer
      note: '`shipping` compares with > where the rule says 50.00 or more.'
  - query: |-
      Make the smallest change that mends this bug.

      Report: An order of exactly 50.00 was charged for shipping.
      analyst: `shipping` compares with > where the rule says 50.00 or more.
    tools: [read, edit]
    schema: '{"type": "object", "properties": {"to": {"type": "string", "enum": ["tester", "analyst"], "description": "\"analyst\" if the diagnosis proves wrong."}, "note": {"type": "string"}}, "required": ["to", "note"], "additionalProperties": false}'
    answer:
      to: tester
      note: Changed > to >=.
  - query: |-
      Check the change against the report. Hand it to the owner only if it is right.

      Report: An order of exactly 50.00 was charged for shipping.
      analyst: `shipping` compares with > where the rule says 50.00 or more.
      programmer: Changed > to >=.
    tools: [read, grep]
    schema: '{"type": "object", "properties": {"to": {"type": "string", "enum": ["programmer", "owner"]}, "note": {"type": "string"}}, "required": ["to", "note"], "additionalProperties": false}'
    answer:
      to: owner
      note: 5000 now ships free.
  - tool: ask_human
    arguments:
      question: |-
        Keep this fix?

        Report: An order of exactly 50.00 was charged for shipping.
        analyst: `shipping` compares with > where the rule says 50.00 or more.
        programmer: Changed > to >=.
        tester: 5000 now ships free.
      choices: [keep, rework]
    value: rework
  - tool: ask_human
    arguments:
      question: What should change?
    value: Name the unit.
  - query: |-
      Make the smallest change that mends this bug.

      Report: An order of exactly 50.00 was charged for shipping.
      analyst: `shipping` compares with > where the rule says 50.00 or more.
      programmer: Changed > to >=.
      tester: 5000 now ships free.
      owner: Name the unit.
    tools: [read, edit]
    schema: '{"type": "object", "properties": {"to": {"type": "string", "enum": ["tester", "analyst"], "description": "\"analyst\" if the diagnosis proves wrong."}, "note": {"type": "string"}}, "required": ["to", "note"], "additionalProperties": false}'
    answer:
      to: tester
      note: Added a comment with the unit.
  - query: |-
      Check the change against the report. Hand it to the owner only if it is right.

      Report: An order of exactly 50.00 was charged for shipping.
      analyst: `shipping` compares with > where the rule says 50.00 or more.
      programmer: Changed > to >=.
      tester: 5000 now ships free.
      owner: Name the unit.
      programmer: Added a comment with the unit.
    tools: [read, grep]
    schema: '{"type": "object", "properties": {"to": {"type": "string", "enum": ["programmer", "owner"]}, "note": {"type": "string"}}, "required": ["to", "note"], "additionalProperties": false}'
    answer:
      to: owner
      note: 5000 now ships free.
  - tool: ask_human
    arguments:
      question: |-
        Keep this fix?

        Report: An order of exactly 50.00 was charged for shipping.
        analyst: `shipping` compares with > where the rule says 50.00 or more.
        programmer: Changed > to >=.
        tester: 5000 now ships free.
        owner: Name the unit.
        programmer: Added a comment with the unit.
        tester: 5000 now ships free.
      choices: [keep, rework]
    value: keep
result: |-
  Report: An order of exactly 50.00 was charged for shipping.
  analyst: `shipping` compares with > where the rule says 50.00 or more.
  programmer: Changed > to >=.
  tester: 5000 now ships free.
  owner: Name the unit.
  programmer: Added a comment with the unit.
  tester: 5000 now ships free.
  owner: approved
