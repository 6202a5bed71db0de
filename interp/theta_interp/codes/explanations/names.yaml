parse/binding-case-mismatch:
  about: A variable, parameter, function or field starts with a capital.
  wrong: |
    let Limit = 3
    Limit * 2
  right: |
    let limit = 3
    limit * 2

parse/schema-case-mismatch:
  about: A schema, enum or variant does not start with a capital. For a variant, it is only a warning.
  wrong: |
    enum vote { yes, no }
  right: |
    enum Vote { Yes = "yes", No = "no" }

parse/reserved-keyword-as-identifier:
  about: A keyword is used as a name.
  wrong: |
    let from = "ada@example.com"
  right: |
    let sender = "ada@example.com"
    sender

parse/unknown-identifier:
  about: A name is not declared where it is used, or is called and is no function.
  wrong: |
    let topic = "owls"
    @`Write about ${topics}.`
  right: |
    let topic = "owls"
    @`Write about ${topic}.`

parse/immutable-rebinding:
  about: Something other than a `let mut` is assigned to.
  wrong: |
    let round = 0
    round += 1
  right: |
    let mut round = 0
    round += 1

parse/mut-on-immutable-context:
  about: A parameter, loop variable or pattern binding is marked `mut`.
  wrong: |
    fn next(mut n: integer): integer { n + 1 }
  right: |
    fn next(n: integer): integer { n + 1 }

parse/mut-on-discard:
  about: '`_` is marked `mut`.'
  wrong: |
    let mut _ = @`Warm up.`
  right: |
    let _ = @`Warm up.`

parse/nested-fn:
  about: A `fn` is declared inside a block.
  wrong: |
    fn area(side: number) {
      fn square(n: number) { n * n }
      square(side)
    }
  right: |
    fn square(n: number) { n * n }
    fn area(side: number) {
      square(side)
    }

parse/function-as-value:
  about: A function or a tool is named without being called.
  wrong: |
    fn limit(): integer { 3 }
    limit * 2
  right: |
    fn limit(): integer { 3 }
    limit() * 2

parse/type-as-value:
  about: A schema or an enum is used as a value.
  wrong: |
    enum Vote { Yes, No }
    [Vote]
  right: |
    enum Vote { Yes, No }
    [Vote.Yes, Vote.No]

parse/shadowed-callable-call:
  about: A tool is called where a variable has its name.
  wrong: |
    ---
    mode: prompt
    tools: read
    ---
    let read = "todo.md"
    read({ path: read })?
  right: |
    ---
    mode: prompt
    tools: read
    ---
    let path = "todo.md"
    read({ path: path })?

parse/unknown-method:
  about: A value has no such method or property.
  wrong: |
    "a, b".contains(",")
  right: |
    "a, b".includes(",")

parse/unknown-field:
  about: A schema has no such field, so reading it would stop the run.
  added: true
  wrong: |
    schema Status { done: boolean }
    let status: Status = @`Is it done?`?
    status.donee
  right: |
    schema Status { done: boolean }
    let status: Status = @`Is it done?`?
    status.done

parse/duplicate-declaration:
  about: Two functions or types have one name.
  added: true
  wrong: |
    fn limit(): integer { 3 }
    fn limit(): integer { 9 }
  right: |
    fn limit(): integer { 3 }
    fn hard_limit(): integer { 9 }

parse/unused-variable:
  about: A variable is never read.
  added: true
  wrong: |
    let plan = @`Make a plan.`?
    @`Carry it out.`
  right: |
    @`Make a plan.`?
    @`Carry it out.`

parse/unused-import:
  about: An imported name is never used.
  added: true
  wrong: |
    import { shout } from "./text.thetalib"
    "hi"
  right: |
    import { shout } from "./text.thetalib"
    shout("hi")
  beside:
    text.thetalib: |
      fn shout(text: string): string { text.toUpperCase() }

parse/unused-tool:
  about: A tool is never called, and no query could use it.
  added: true
  wrong: |
    ---
    mode: prompt
    tools: read, bash
    ---
    read({ path: "todo.md" })?
  right: |
    ---
    mode: prompt
    tools: read
    ---
    read({ path: "todo.md" })?

parse/unused-result:
  about: A call gives a Result, and nothing looks at it.
  added: true
  wrong: |
    ---
    mode: prompt
    tools: bash
    ---
    bash({ command: "make" })
    "built"
  right: |
    ---
    mode: prompt
    tools: bash
    ---
    bash({ command: "make" })?
    "built"

parse/unused-value:
  about: A method's call is a statement, though no method changes its receiver.
  added: true
  wrong: |
    let mut names = ["a"]
    names.append("b")
    names
  right: |
    let mut names = ["a"]
    names = names.append("b")
    names
