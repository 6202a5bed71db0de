version: 1
recorded: true
arguments: {}
steps:
  - query: First part.
    reply: one
  - query: Second part.
    reply: two
  - tool: compact
    value:
      summary: |-
        They spoke of the first part.

        ---

        **Turn Context (split turn):**

        They spoke of the first part.
      tokens_before: 20
      tokens_after: 54
  - tool: ask_human
    arguments:
      question: Go on?
    unfinished: true
unfinished: true
