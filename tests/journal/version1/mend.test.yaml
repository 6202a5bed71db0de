version: 1
recorded: true
arguments: {}
steps:
  - query: Make a plan.
    tools: [bash, read, advise]
    reply: the plan
  - query: Carry out the plan.
    tools: [bash, read, advise]
    unfinished: true
unfinished: true
