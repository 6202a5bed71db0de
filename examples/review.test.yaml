version: 1
recorded: true
arguments:
  files: [basket.py, check.py]
steps:
  - query: Read basket.py and review it for correctness. List only real problems; an empty list is a good answer.
    tools: [read, grep]
    schema: '{"type": "object", "properties": {"value": {"type": "array", "items": {"$ref": "#/$defs/Finding"}}}, "required": ["value"], "$defs": {"Finding": {"type": "object", "properties": {"file": {"type": "string"}, "line": {"type": "integer"}, "severity": {"$ref": "#/$defs/Severity"}, "problem": {"type": "string"}}, "required": ["file", "line", "severity", "problem"], "additionalProperties": false}, "Severity": {"type": "string", "enum": ["minor", "serious"]}}}'
    answer:
      value:
        - file: basket.py
          line: 6
          severity: serious
          problem: The total ignores quantities.
  - query: Read check.py and review it for correctness. List only real problems; an empty list is a good answer.
    tools: [read, grep]
    schema: '{"type": "object", "properties": {"value": {"type": "array", "items": {"$ref": "#/$defs/Finding"}}}, "required": ["value"], "$defs": {"Finding": {"type": "object", "properties": {"file": {"type": "string"}, "line": {"type": "integer"}, "severity": {"$ref": "#/$defs/Severity"}, "problem": {"type": "string"}}, "required": ["file", "line", "severity", "problem"], "additionalProperties": false}, "Severity": {"type": "string", "enum": ["minor", "serious"]}}}'
    answer:
      value: []
  - query: |
      Reviewers found these serious problems: [{"file":"basket.py","line":6,"severity":"serious","problem":"The total ignores quantities."}]

      Tell me briefly what to fix first.
    tools: [read, grep]
    reply: 'Fix `total` first: every order of more than one unit is undercharged.'
result: 'Files reviewed: 2 of 2. Serious problems: 1.'
