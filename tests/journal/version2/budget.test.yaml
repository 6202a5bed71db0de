version: 1
recorded: true
arguments: {}
steps:
  - query: One.
    reply: ok
  - query: Two.
    reply: ok
  - tool: ask_human
    arguments:
      question: Go on?
    unfinished: true
unfinished: true
