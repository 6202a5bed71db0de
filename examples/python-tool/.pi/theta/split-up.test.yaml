version: 1
recorded: true
arguments:
  file: basket.py
steps:
  - tool: longest_functions
    arguments:
      path: basket.py
      count: 2
    value: |-
      total: 3 lines from line 4
      shipping: 3 lines from line 9
  - query: |-
      These are the longest functions in basket.py:
      total: 3 lines from line 4
      shipping: 3 lines from line 9
      Read them, and say where you would split each.
    tools: [longest_functions, read]
    reply: Each does one thing in a line. I would split neither.
result: Each does one thing in a line. I would split neither.
