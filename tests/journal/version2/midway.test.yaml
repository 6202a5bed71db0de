version: 1
recorded: true
arguments: {}
steps:
  - query: |-
      Read on:
      a
      b
    tools: [read]
    ending: error
    error: '503: {"message":"overloaded"} (`patience: SECONDS` in the frontmatter, or `theta.patience`, waits this out)'
    api: openai-completions
    failure:
      kind: outage
      status: 503
      retryable: true
error:
  kind: transport
  message: '503: {"message":"overloaded"} (`patience: SECONDS` in the frontmatter, or `theta.patience`, waits this out)'
  http_status: 503
  provider: openai-completions
  retryable: true
