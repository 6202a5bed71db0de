version: 1
recorded: true
arguments: {}
steps:
  - query: Guess a number.
    schema: '{"type": "object", "properties": {"value": {"type": "integer"}}, "required": ["value"]}'
    answer:
      value: many
  - query: |-
      Your previous response did not match the required schema. Validation errors: must be integer. Answer by calling `__theta_respond_f0765dbf409c74f0`, with arguments that fit this schema:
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
    answer:
      value: 3
  - tool: ask_human
    arguments:
      question: Go on?
    unfinished: true
unfinished: true
