parse/fn-arity-too-few:
  about: A `fn` is called with fewer arguments than it has parameters. An empty `Ok()` or `Err()` holds `null`, with a warning.
  wrong: |
    fn tip(bill: number, rate: number): number { bill * rate }
    tip(40)
  right: |
    fn tip(bill: number, rate: number): number { bill * rate }
    tip(40, 0.1)

parse/fn-arity-too-many:
  about: A `fn` is called with more arguments than it has parameters.
  wrong: |
    fn double(n: integer): integer { n * 2 }
    double(4, 2)
  right: |
    fn double(n: integer): integer { n * 2 }
    double(4)

parse/fn-arg-type-mismatch:
  about: An argument does not fit the type of the `fn`'s parameter.
  wrong: |
    fn double(n: integer): integer { n * 2 }
    double("4")
  right: |
    fn double(n: integer): integer { n * 2 }
    double(4)

parse/invoke-arity-too-few:
  about: A theta is called without a parameter that has no default.
  wrong: |
    invoke("./greet.theta")?
  right: |
    invoke("./greet.theta", "Ines")?
  beside:
    greet.theta: |
      ---
      mode: subagent
      params:
        name: string
      ---
      "Hello, " + name

parse/invoke-arity-too-many:
  about: A theta is called with more arguments than it has `params:`.
  wrong: |
    invoke("./greet.theta", "Ines", "Omar")?
  right: |
    invoke("./greet.theta", "Ines")?
  beside:
    greet.theta: |
      ---
      mode: subagent
      params:
        name: string
      ---
      "Hello, " + name

parse/invoke-arg-type-mismatch:
  about: An argument of `invoke`, or a value in `with { … }`, has the wrong type.
  wrong: |
    invoke("./greet.theta", 7)?
  right: |
    invoke("./greet.theta", "Ines")?
  beside:
    greet.theta: |
      ---
      mode: subagent
      params:
        name: string
      ---
      "Hello, " + name

parse/invoke-return-type-mismatch:
  about: The value of a theta or a `subagent fn` cannot have the type that is declared for it.
  wrong: |
    invoke<integer>("./greet.theta", "Ines")?
  right: |
    invoke<string>("./greet.theta", "Ines")?
  beside:
    greet.theta: |
      ---
      mode: subagent
      params:
        name: string
      ---
      "Hello, " + name

parse/invoke-non-theta-extension:
  about: A path in `invoke` or `tools:` does not end in `.theta`.
  wrong: |
    invoke("./greet", "Ines")?
  right: |
    invoke("./greet.theta", "Ines")?
  beside:
    greet.theta: |
      ---
      mode: subagent
      params:
        name: string
      ---
      "Hello, " + name

parse/tool-arg-type-mismatch:
  about: An argument does not fit the `params:` of a theta listed in `tools:`.
  wrong: |
    ---
    mode: prompt
    tools: ./greet.theta
    ---
    greet(7)?
  right: |
    ---
    mode: prompt
    tools: ./greet.theta
    ---
    greet("Ines")?
  beside:
    greet.theta: |
      ---
      mode: subagent
      params:
        name: string
      ---
      "Hello, " + name

parse/tool-arg-arity:
  about: A Pi tool is given more than its one object.
  wrong: |
    ---
    mode: prompt
    tools: read
    ---
    read({ path: "todo.md" }, { limit: 20 })?
  right: |
    ---
    mode: prompt
    tools: read
    ---
    read({ path: "todo.md", limit: 20 })?

parse/tool-arg-not-object-literal:
  about: A Pi tool's argument is not an object written at the call.
  wrong: |
    ---
    mode: prompt
    tools: read
    ---
    read("todo.md")?
  right: |
    ---
    mode: prompt
    tools: read
    ---
    read({ path: "todo.md" })?

parse/tool-arg-schema-conflict:
  about: A field of a tool's argument has a type that the tool never takes.
  wrong: |
    ---
    mode: prompt
    tools: read
    ---
    read({ path: "todo.md", limit: "20" })?
  right: |
    ---
    mode: prompt
    tools: read
    ---
    read({ path: "todo.md", limit: 20 })?

parse/tool-arg-unknown-field:
  about: A tool's argument has a field that the tool does not know.
  added: true
  wrong: |
    ---
    mode: prompt
    tools: read
    ---
    read({ path: "todo.md", lines: 20 })?
  right: |
    ---
    mode: prompt
    tools: read
    ---
    read({ path: "todo.md", limit: 20 })?

parse/tool-arg-missing-field:
  about: A tool's argument lacks a field that the tool needs.
  added: true
  wrong: |
    ---
    mode: prompt
    tools: write
    ---
    write({ path: "todo.md" })?
  right: |
    ---
    mode: prompt
    tools: write
    ---
    write({ path: "todo.md", content: "- rest" })?

parse/with-clause-unknown-key:
  about: The `with { … }` of a call or query has a key that is no option there.
  wrong: |
    @`Name a tree.` with { seconds: 30 }?
  right: |
    @`Name a tree.` with { timeout: 30 }?

parse/with-clause-pi-tool:
  about: A call of a Pi tool has a `with { … }`.
  wrong: |
    ---
    mode: prompt
    tools: ls
    ---
    ls({}) with { cwd: "docs" }?
  right: |
    ---
    mode: prompt
    tools: ls
    ---
    ls({ path: "docs" })?

parse/with-clause-prompt-mode-callee:
  about: A prompt-mode theta is given a `cwd`.
  wrong:
    survey.theta: |
      ---
      mode: prompt
      ---
      @`What is in this folder?`
  right:
    survey.theta: |
      ---
      mode: subagent
      ---
      @`What is in this folder?`
  beside:
    main.theta: |
      invoke("./survey.theta") with { cwd: "docs" }?

parse/with-clause-in-process-callee:
  about: A call of a plain `fn` or a built-in has a `with { … }`.
  wrong: |
    fn survey() { @`What is in this folder?` }
    survey() with { cwd: "docs" }?
  right: |
    subagent fn survey() { @`What is in this folder?` }
    survey() with { cwd: "docs" }?

parse/session-tool-in-isolated-body:
  about: '`compact`, `context_usage` or `session_name` is called in a `par for`.'
  wrong: |
    ---
    mode: prompt
    tools: session_name
    ---
    par for name in ["draft", "final"] { session_name(name)? }
  right: |
    ---
    mode: prompt
    tools: session_name
    ---
    for name in ["draft", "final"] { session_name(name)? }

load/malformed-tool-entry:
  about: An entry of `tools:` is not a name or path with an optional `as name`.
  wrong: |
    ---
    mode: prompt
    tools: read grep
    ---
    @`Sum up this project.`
  right: |
    ---
    mode: prompt
    tools: read, grep
    ---
    @`Sum up this project.`

load/malformed-tools-field:
  about: '`tools:` is a mapping, an alias or text that names nothing.'
  wrong: |
    ---
    mode: prompt
    tools: { read: true }
    ---
    @`Sum up this project.`
  right: |
    ---
    mode: prompt
    tools: [read]
    ---
    @`Sum up this project.`

load/unknown-tool:
  about: '`tools:` names a tool that Pi does not have. Only Pi can tell.'
  wrong: |
    ---
    mode: prompt
    tools: reed
    ---
    @`Sum up this project.`
  right: |
    ---
    mode: prompt
    tools: read
    ---
    @`Sum up this project.`

load/unresolvable-theta-path:
  about: A theta listed in `tools:` cannot be read.
  wrong: |
    ---
    mode: prompt
    tools: ./great.theta
    ---
    @`Sum up this project.`
  right: |
    ---
    mode: prompt
    tools: ./greet.theta
    ---
    @`Sum up this project.`
  beside:
    greet.theta: |
      ---
      mode: subagent
      params:
        name: string
      ---
      "Hello, " + name

load/prompt-mode-callable:
  about: 'A theta listed in `tools:` has `mode: prompt`.'
  wrong:
    survey.theta: |
      ---
      mode: prompt
      ---
      @`What is in this folder?`
  right:
    survey.theta: |
      ---
      mode: subagent
      ---
      @`What is in this folder?`
  beside:
    main.theta: |
      ---
      mode: prompt
      tools: ./survey.theta
      ---
      survey()?

load/tool-name-collision:
  about: A tool has the name of another tool, a `fn` or an import.
  wrong: |
    ---
    mode: prompt
    tools: find
    ---
    fn find(topic: string) { @`Where is ${topic} explained?` }
    find("billing")
  right: |
    ---
    mode: prompt
    tools: find as find_files
    ---
    fn find(topic: string) { @`Where is ${topic} explained?` }
    find("billing")

load/invalid-tool-rename:
  about: The name after `as` in `tools:` is not a lowercase name.
  wrong: |
    ---
    mode: prompt
    tools: bash as Shell
    ---
    @`Sum up this project.`
  right: |
    ---
    mode: prompt
    tools: bash as shell
    ---
    @`Sum up this project.`

load/invalid-derived-tool-name:
  about: A listed theta's file name gives no name that code could call.
  wrong: |
    ---
    mode: prompt
    tools: ./2nd-look.theta
    ---
    @`Sum up this project.`
  right: |
    ---
    mode: prompt
    tools: ./2nd-look.theta as second_look
    ---
    @`Sum up this project.`
  beside:
    2nd-look.theta: |
      ---
      mode: subagent
      ---
      @`Review the last commit.`

load/invalid-pi-tool-name:
  about: A Pi tool's own name is not one that code could call.
  wrong: |
    ---
    mode: prompt
    tools: WebSearch
    ---
    @`Sum up this project.`
  right: |
    ---
    mode: prompt
    tools: WebSearch as web_search
    ---
    @`Sum up this project.`

load/invocation-cycle:
  about: Thetas or `subagent fn`s call one another in a circle.
  wrong: |
    subagent fn polish(text: string): string {
      polish(@`Improve: ${text}`?)?
    }
    polish("draft")?
  right: |
    subagent fn polish(text: string): string {
      @`Improve: ${text}`?
    }
    polish(polish("draft")?)?

load/invoke-path-escape:
  about: A called theta lies outside the folders that thetas are loaded from.
  wrong:
    main.theta: |
      invoke("../survey.theta")?
    ../survey.theta: |
      ---
      mode: subagent
      ---
      @`What is in this folder?`
  right:
    main.theta: |
      invoke("./survey.theta")?
    survey.theta: |
      ---
      mode: subagent
      ---
      @`What is in this folder?`

load/callee-has-errors:
  about: A called theta or a `subagent fn` cannot run. For `invoke` this is a warning.
  wrong:
    count.theta: |
      ---
      mode: subagent
      ---
      let total: integer = "three"
      total
  right:
    count.theta: |
      ---
      mode: subagent
      ---
      let total: integer = 3
      total
  beside:
    main.theta: |
      ---
      mode: prompt
      tools: ./count.theta
      ---
      count()?
