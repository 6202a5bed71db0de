version: 1
recorded: true
arguments:
  brief: One line on free shipping from 50.00
steps:
  - query: 'Write this: One line on free shipping from 50.00'
    system: You write plainly and briefly. Reply with the text alone.
    reply: We are pleased to announce that shipping is now free on qualifying orders.
  - query: |
      Score this text from 1 to 10 against the brief, and list the changes that it needs.

      Brief: One line on free shipping from 50.00

      We are pleased to announce that shipping is now free on qualifying orders.
    system: You are an exacting editor.
    schema: '{"type": "object", "properties": {"score": {"type": "integer"}, "changes": {"type": "array", "items": {"type": "string"}}}, "required": ["score", "changes"], "additionalProperties": false}'
    answer:
      score: 5
      changes:
        - Say which orders qualify
        - Drop the announcement
  - query: 'Revise it: Say which orders qualify; Drop the announcement'
    system: You write plainly and briefly. Reply with the text alone.
    reply: Orders of 50.00 or more now ship for free.
  - query: |
      Score this text from 1 to 10 against the brief, and list the changes that it needs.

      Brief: One line on free shipping from 50.00

      Orders of 50.00 or more now ship for free.
    system: You are an exacting editor.
    schema: '{"type": "object", "properties": {"score": {"type": "integer"}, "changes": {"type": "array", "items": {"type": "string"}}}, "required": ["score", "changes"], "additionalProperties": false}'
    answer:
      score: 9
      changes: []
result: Orders of 50.00 or more now ship for free.
