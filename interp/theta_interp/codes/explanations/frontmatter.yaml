load/malformed-frontmatter-yaml:
  about: The frontmatter is not a YAML mapping, or is never closed.
  wrong: |
    ---
    mode: prompt
    description: Review: the last commit
    ---
    @`Sum up this project.`
  right: |
    ---
    mode: prompt
    description: "Review: the last commit"
    ---
    @`Sum up this project.`

load/missing-mode:
  about: A theta has no `mode:`.
  wrong: |
    ---
    description: Sums up the project
    ---
    @`Sum up this project.`
  right: |
    ---
    description: Sums up the project
    mode: prompt
    ---
    @`Sum up this project.`

load/unknown-mode-value:
  about: '`mode:` is neither `prompt` nor `subagent`.'
  wrong: |
    ---
    mode: agent
    ---
    @`Sum up this project.`
  right: |
    ---
    mode: subagent
    ---
    @`Sum up this project.`

load/unknown-methodology-value:
  about: '`respond_repair.methodology` is not `validator_error`, `schema_repeat` or `none`.'
  wrong: |
    ---
    mode: prompt
    respond_repair: { methodology: repeat }
    ---
    @`Sum up this project.`
  right: |
    ---
    mode: prompt
    respond_repair: { methodology: schema_repeat }
    ---
    @`Sum up this project.`

load/unknown-bind-context-value:
  about: '`bind_context:` is neither `none` nor `session`.'
  wrong: |
    ---
    mode: prompt
    bind_context: true
    ---
    @`Sum up this project.`
  right: |
    ---
    mode: prompt
    bind_context: session
    ---
    @`Sum up this project.`

load/unknown-thinking-value:
  about: '`thinking:` is not one of Pi''s levels.'
  wrong: |
    ---
    mode: prompt
    thinking: hard
    ---
    @`Sum up this project.`
  right: |
    ---
    mode: prompt
    thinking: high
    ---
    @`Sum up this project.`

load/unknown-bind-echo-value:
  about: '`bind_echo:` is neither `true` nor `false`.'
  wrong: |
    ---
    mode: prompt
    bind_echo: no
    ---
    @`Sum up this project.`
  right: |
    ---
    mode: prompt
    bind_echo: false
    ---
    @`Sum up this project.`

load/unknown-frontmatter-field:
  about: A setting is unknown, and so is ignored.
  wrong: |
    ---
    mode: prompt
    summary: Sums up the project
    ---
    @`Sum up this project.`
  right: |
    ---
    mode: prompt
    description: Sums up the project
    ---
    @`Sum up this project.`

load/deferred-frontmatter-field:
  about: A setting is reserved for a later version of the language.
  wrong: |
    ---
    mode: prompt
    bind_temperature: 0
    ---
    @`Sum up this project.`
  right: |
    ---
    mode: prompt
    ---
    @`Sum up this project.`

parse/timeout-field-rejected:
  about: The frontmatter has a `timeout:`.
  wrong: |
    ---
    mode: prompt
    timeout: 60
    ---
    @`Sum up this project.`
  right: |
    ---
    mode: prompt
    budget: { seconds: 60 }
    ---
    @`Sum up this project.`

load/frontmatter-value-out-of-range:
  about: A count or an amount is negative, or not a number of the right kind.
  wrong: |
    ---
    mode: prompt
    tool_loop: { max_rounds: "10" }
    ---
    @`Sum up this project.`
  right: |
    ---
    mode: prompt
    tool_loop: { max_rounds: 10 }
    ---
    @`Sum up this project.`

load/malformed-tool-loop-field:
  about: '`tool_loop:` is not a mapping.'
  wrong: |
    ---
    mode: prompt
    tool_loop: 10
    ---
    @`Sum up this project.`
  right: |
    ---
    mode: prompt
    tool_loop: { max_rounds: 10 }
    ---
    @`Sum up this project.`

load/malformed-respond-repair-field:
  about: '`respond_repair:` is not a mapping.'
  wrong: |
    ---
    mode: prompt
    respond_repair: 2
    ---
    @`Sum up this project.`
  right: |
    ---
    mode: prompt
    respond_repair: { attempts: 2 }
    ---
    @`Sum up this project.`

load/malformed-budget-field:
  about: '`budget:` is not a mapping.'
  added: true
  wrong: |
    ---
    mode: prompt
    budget: 5
    ---
    @`Sum up this project.`
  right: |
    ---
    mode: prompt
    budget: { cost: 5 }
    ---
    @`Sum up this project.`

load/malformed-system-field:
  about: '`system:` is a list or a mapping.'
  wrong: |
    ---
    mode: subagent
    system: [Be brief.]
    ---
    @`Sum up this project.`
  right: |
    ---
    mode: subagent
    system: Be brief.
    ---
    @`Sum up this project.`

load/model-unresolved:
  about: '`model:` does not name exactly one available model. Only Pi knows the models.'
  wrong: |
    ---
    mode: prompt
    model: 4.5
    ---
    @`Sum up this project.`
  right: |
    ---
    mode: prompt
    model: anthropic/claude-sonnet-4-5
    ---
    @`Sum up this project.`

load/binder-model-unresolved:
  about: The model that turns a command's text into parameters is not available.
  found_by: pi
  wrong: |
    ---
    mode: prompt
    bind_model: haiku-typo
    params:
      count: integer
    ---
    @`List ${count} trees.`
  right: |
    ---
    mode: prompt
    bind_model: anthropic/claude-haiku-4-5
    params:
      count: integer
    ---
    @`List ${count} trees.`

load/argument-hint-not-displayed:
  about: There is an `argument-hint:` but no `description:`.
  wrong: |
    ---
    mode: prompt
    argument-hint: <path>
    params:
      path: string
    ---
    @`Explain ${path}.`
  right: |
    ---
    mode: prompt
    description: Explains a file
    argument-hint: <path>
    params:
      path: string
    ---
    @`Explain ${path}.`

load/bind-echo-without-params:
  about: '`bind_echo: true` is set, and there are no parameters.'
  wrong: |
    ---
    mode: prompt
    bind_echo: true
    ---
    @`Sum up this project.`
  right: |
    ---
    mode: prompt
    ---
    @`Sum up this project.`

parse/bind-echo-on-bypass:
  about: '`bind_echo: true` is set, and the only parameter is a string, which is never echoed.'
  wrong: |
    ---
    mode: prompt
    bind_echo: true
    params:
      path: string
    ---
    @`Explain ${path}.`
  right: |
    ---
    mode: prompt
    params:
      path: string
    ---
    @`Explain ${path}.`

parse/bind-context-session-on-subagent:
  about: 'A subagent-mode theta has `bind_context: session`.'
  wrong: |
    ---
    mode: subagent
    bind_context: session
    params:
      count: integer
    ---
    @`List ${count} trees.`
  right: |
    ---
    mode: prompt
    bind_context: session
    params:
      count: integer
    ---
    @`List ${count} trees.`

load/params-null:
  about: '`params:` is empty, or is not a mapping.'
  wrong: |
    ---
    mode: prompt
    params:
    ---
    @`Sum up this project.`
  right: |
    ---
    mode: prompt
    params: {}
    ---
    @`Sum up this project.`

parse/params-key-not-identifier:
  about: A parameter's name is not a name that code could use.
  wrong: |
    ---
    mode: prompt
    params:
      dry-run: boolean
    ---
    @`Sum up this project.`
  right: |
    ---
    mode: prompt
    params:
      dry_run: boolean
    ---
    @`Sum up this project.`

load/params-type-not-expression:
  about: What follows a parameter's name is not a type.
  wrong: |
    ---
    mode: prompt
    params:
      paths: [string]
    ---
    @`Compare ${paths}.`
  right: |
    ---
    mode: prompt
    params:
      paths: array<string>
    ---
    @`Compare ${paths}.`

parse/default-not-literal:
  about: A parameter's default is computed.
  wrong: |
    ---
    mode: prompt
    params:
      seconds: integer = 5 * 60
    ---
    seconds
  right: |
    ---
    mode: prompt
    params:
      seconds: integer = 300
    ---
    seconds

parse/default-without-literal:
  about: A parameter has `=` and nothing after it.
  wrong: |
    ---
    mode: prompt
    params:
      branch: string =
    ---
    branch
  right: |
    ---
    mode: prompt
    params:
      branch: string = "main"
    ---
    branch

parse/params-default-type-mismatch:
  about: A parameter's default does not fit its type.
  wrong: |
    ---
    mode: prompt
    params:
      rounds: integer = "3"
    ---
    rounds
  right: |
    ---
    mode: prompt
    params:
      rounds: integer = 3
    ---
    rounds

parse/non-trailing-default:
  about: A parameter without a default follows one that has one.
  wrong: |
    ---
    mode: prompt
    params:
      rounds: integer = 3
      goal: string
    ---
    @`${goal}, in ${rounds} rounds.`
  right: |
    ---
    mode: prompt
    params:
      goal: string
      rounds: integer = 3
    ---
    @`${goal}, in ${rounds} rounds.`

parse/system-on-prompt-mode:
  about: A prompt-mode theta has a `system:`.
  wrong: |
    ---
    mode: prompt
    system: Answer in one line.
    ---
    @`Sum up this project.`
  right: |
    ---
    mode: subagent
    system: Answer in one line.
    ---
    @`Sum up this project.`

parse/system-interp-not-path:
  about: A `${…}` in `system:` holds more than a parameter or one of its fields.
  wrong: |
    ---
    mode: subagent
    system: Answer in ${language.trim()}.
    params:
      language: string
    ---
    @`Sum up this project.`
  right: |
    ---
    mode: subagent
    system: Answer in ${language}.
    params:
      language: string
    ---
    @`Sum up this project.`

parse/system-interp-unknown-param:
  about: A `${…}` in `system:` names no parameter.
  wrong: |
    ---
    mode: subagent
    system: Answer in ${lang}.
    params:
      language: string
    ---
    @`Sum up this project.`
  right: |
    ---
    mode: subagent
    system: Answer in ${language}.
    params:
      language: string
    ---
    @`Sum up this project.`

parse/system-interp-bad-field:
  about: A `${…}` in `system:` names a field that the parameter lacks.
  wrong: |
    ---
    mode: subagent
    system: Write for ${reader.job}.
    params:
      reader: Reader
    ---
    schema Reader { role: string }
    @`Sum up this project.`
  right: |
    ---
    mode: subagent
    system: Write for ${reader.role}.
    params:
      reader: Reader
    ---
    schema Reader { role: string }
    @`Sum up this project.`

parse/system-interp-unterminated:
  about: A `${` in `system:` has no `}`.
  wrong: |
    ---
    mode: subagent
    system: Answer in ${language.
    params:
      language: string
    ---
    @`Sum up this project.`
  right: |
    ---
    mode: subagent
    system: Answer in ${language}.
    params:
      language: string
    ---
    @`Sum up this project.`

load/text-above-frontmatter:
  about: A comment or a `#!` line stands above the first `---`.
  added: true
  wrong:
    greet.theta: |
      // Greets.
      ---
      mode: prompt
      ---
      "hello"
  right:
    greet.theta: |
      ---
      mode: prompt
      ---
      // Greets.
      "hello"

load/odd-space-in-frontmatter:
  about: A setting has a no-break space, as text that is copied from a web page often has.
  added: true
  wrong: "---\nmode: prompt\nbudget:\u00a0{ cost: 1 }\n---\n@`Hello.`?\n"
  right: "---\nmode: prompt\nbudget: { cost: 1 }\n---\n@`Hello.`?\n"

parse/name-as-setting:
  about: The `with` of a `subagent fn` has a variable's name as a setting, where it is only a word.
  added: true
  wrong: |
    subagent fn ask(persona: string) with { system: persona } { @`Hello, ${persona}.`? }
    ask("You are terse.")
  right: |
    subagent fn ask() { @`Hello.`? }
    ask() with { system: "You are terse." }
