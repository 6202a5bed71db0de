version: 1
recorded: true
arguments: {}
steps:
  - query: Look at a
    schema: '{"type": "object", "properties": {"value": {"type": "string"}}, "required": ["value"]}'
    reply: ok
  - query: Look at b
    schema: '{"type": "object", "properties": {"value": {"type": "string"}}, "required": ["value"]}'
    ending: error
    error: '503: {"message":"overloaded"} (`patience: SECONDS` in the frontmatter, or `theta.patience`, waits this out)'
    api: openai-completions
    failure:
      kind: outage
      status: 503
      retryable: true
  - query: Look at c
    schema: '{"type": "object", "properties": {"value": {"type": "string"}}, "required": ["value"]}'
    reply: ok
  - tool: ask_human
    arguments:
      question: Go on?
    unfinished: true
unfinished: true
