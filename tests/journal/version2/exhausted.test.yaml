version: 1
recorded: true
arguments: {}
steps:
  - query: Count for ever.
    tools: [read]
    ending: exhausted
    last_tool: read
    api: openai-completions
  - tool: ask_human
    arguments:
      question: Go on?
    unfinished: true
unfinished: true
