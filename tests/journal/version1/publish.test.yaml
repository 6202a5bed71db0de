version: 1
recorded: true
arguments: {}
steps:
  - query: Name the release.
    reply: Aurora
  - tool: ask_human
    arguments:
      question: Publish Aurora?
      choices: [publish, hold]
    unfinished: true
unfinished: true
