version: 1
recorded: true
arguments: {}
steps:
  - query: |2-
        Review this:
        def f():
        return 1

      # end
        Be brief.
    reply: fine
  - tool: ask_human
    arguments:
      question: Go on?
    unfinished: true
unfinished: true
