version: 1
recorded: true
arguments: {}
steps:
  - query: Count the files.
    tools: [read]
    schema: '{"type": "object", "properties": {"value": {"type": "integer"}}, "required": ["value"]}'
    ending: exhausted
    last_tool: read
    api: openai-completions
  - query: |-
      Answer by calling `__theta_respond_f0765dbf409c74f0`, with arguments that fit this schema:
      {
        "type": "object",
        "properties": {
          "value": {
            "type": "integer"
          }
        },
        "required": [
          "value"
        ]
      }
      If you cannot call it, reply with JSON alone, in the form {"value": ...}
    schema: '{"type": "object", "properties": {"value": {"type": "integer"}}, "required": ["value"]}'
    force: true
    answer:
      value: 7
  - tool: ask_human
    arguments:
      question: Go on?
    unfinished: true
unfinished: true
