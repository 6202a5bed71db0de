version: 1
recorded: true
arguments:
  topic: speed
steps:
  - tool: read
    arguments:
      path: notes.txt
    value: the notes
  - query: Look at parser for speed.
    tools: [read]
    schema: '{"type": "object", "properties": {"title": {"type": "string"}, "severity": {"type": "integer"}}, "required": ["title", "severity"], "additionalProperties": false}'
    answer:
      title: slow
      severity: 1
  - query: Look at printer for speed.
    tools: [read]
    schema: '{"type": "object", "properties": {"title": {"type": "string"}, "severity": {"type": "integer"}}, "required": ["title", "severity"], "additionalProperties": false}'
    answer:
      title: wide
      severity: 2
  - query: Sum up slow;wide; with the notes
    tools: [read]
    reply: slow and wide
result: slow and wide
