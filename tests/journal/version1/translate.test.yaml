version: 1
recorded: true
arguments: {}
steps:
  - query: Write a draft.
    reply: the draft
  - query: Translate the draft.
    ending: error
    error: '503: {"message":"overloaded"}'
    api: openai-completions
    retryable: true
error:
  kind: transport
  message: '503: {"message":"overloaded"}'
  http_status: 503
  provider: openai-completions
  retryable: true
