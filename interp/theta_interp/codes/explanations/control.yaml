parse/non-array-iterand:
  about: '`for` or `par for` is given something other than an array.'
  wrong: |
    for round in 3 { @`Round ${round}`? }
  right: |
    for round in range(0, 3) { @`Round ${round}`? }

parse/break-outside-loop:
  about: '`break` stands outside any loop.'
  wrong: |
    if @`Any more?`? == "yes" { break }
  right: |
    while @`Any more?`? == "yes" { break }

parse/continue-outside-loop:
  about: '`continue` stands outside any loop.'
  wrong: |
    fn greet(name: string): void {
      if name == "" { continue }
      let _ = @`Greet ${name}.`
    }
  right: |
    fn greet(name: string): void {
      if name == "" { return }
      let _ = @`Greet ${name}.`
    }

parse/break-with-value:
  about: '`break` is followed by a value.'
  wrong: |
    let mut first = 0
    for n in [4, 9] {
      break n
    }
    first
  right: |
    let mut first = 0
    for n in [4, 9] {
      first = n
      break
    }
    first

parse/par-query-in-body:
  about: A query stands directly in a `par for`, whose items would share one conversation.
  wrong: |
    par for tree in ["ash", "elm"] { @`Describe the ${tree}.`? }
  right: |
    subagent fn describe(tree: string) { @`Describe the ${tree}.` }
    par for tree in ["ash", "elm"] { describe(tree)? }

parse/par-shared-mutation:
  about: A `par for` body assigns to a variable from outside it.
  wrong: |
    let mut total = 0
    par for n in [1, 2] { total += n * n }
    total
  right: |
    let mut total = 0
    for square in par for n in [1, 2] { n * n } { total += square? }
    total

parse/par-break-continue:
  about: '`break` or `continue` would act on a `par for`.'
  wrong: |
    par for n in [0, 5] {
      if n == 0 { continue }
      10 / n
    }
  right: |
    par for n in [0, 5] {
      n == 0 ? null : 10 / n
    }

parse/par-return-in-body:
  about: '`return` stands in a `par for` body.'
  wrong: |
    par for n in [1, 2] { return n * n }
  right: |
    par for n in [1, 2] { n * n }

parse/non-integer-max:
  about: The `max` of a `par for` is not an integer.
  wrong: |
    par for n in [1, 2, 3] max "2" { n * n }
  right: |
    par for n in [1, 2, 3] max 2 { n * n }

parse/capitalised-pattern-head:
  about: A capitalised name in a pattern is neither `Ok(…)`, `Err(…)` nor `Schema { … }`.
  wrong: |
    match 7 { 0 => 1, Other => Other }
  right: |
    match 7 { 0 => 1, other => other }

parse/bare-return-in-non-void:
  about: '`return` has no value, and the function is not `: void`.'
  wrong: |
    if @`Is there work left?`? == "no" { return }
    @`Do it.`
  right: |
    if @`Is there work left?`? == "no" { return null }
    @`Do it.`

parse/unreachable-code:
  about: Code follows a `return` in the same block.
  wrong: |
    fn sign(n: number): integer {
      return -1
      1
    }
  right: |
    fn sign(n: number): integer {
      if n < 0 { return -1 }
      1
    }

parse/question-on-non-result:
  about: '`?` follows a value that is not a Result.'
  wrong: |
    " text ".trim()?
  right: |
    " text ".trim()

parse/non-exhaustive-match:
  about: A `match` leaves out a variant of its subject.
  added: true
  wrong: |
    match @`Name a tree.` {
      Ok(tree) => tree,
    }
  right: |
    match @`Name a tree.` {
      Ok(tree) => tree,
      Err(_) => "oak",
    }

parse/unreachable-arm:
  about: A pattern can never match the subject's type.
  added: true
  wrong: |
    let vote: "yes" | "no" = @`Ship it?`?
    match vote { "yse" => true, _ => false }
  right: |
    let vote: "yes" | "no" = @`Ship it?`?
    match vote { "yes" => true, _ => false }

parse/misplaced-lambda:
  about: A lambda stands outside an array's method, or such a method is given something else.
  added: true
  wrong: |
    fn twice(f) { f }
    twice(n => n * 2)
  right: |
    fn twice(n: integer): integer { n * 2 }
    [1, 2].map(twice)

parse/jump-out-of-body:
  about: '`return`, `break` or `continue` would leave a lambda or a `defer`.'
  added: true
  wrong: |
    [1, 2].map(n => { return n * 2 })
  right: |
    [1, 2].map(n => n * 2)

parse/jump-in-condition:
  about: '`break` or `continue` stands in the condition of a `while`, and so belongs to that loop.'
  added: true
  wrong: |
    for name in ["a"] {
      while match @`Is ${name} done?` { Ok(reply) => reply == "no", Err(_) => break } {}
    }
  right: |
    for name in ["a"] {
      while (@`Is ${name} done?` ?? "yes") == "no" {}
    }

parse/if-value-dropped:
  about: A body ends with an `if` whose branches have values, but nothing says that the body needs one.
  added: true
  wrong: |
    fn sign(n: number) { if n < 0 { "-" } else { "+" } }
    sign(1)
  right: |
    fn sign(n: number): string { if n < 0 { "-" } else { "+" } }
    sign(1)

parse/block-not-object:
  about: One name in braces is a block, unless an object with that field is expected.
  added: true
  wrong: |
    let title = "Login fails"
    to_json({ title })
  right: |
    let title = "Login fails"
    to_json({ title: title })

parse/may-be-null:
  about: The result of `find` or `get` is used as if it could not be `null`.
  added: true
  wrong: |
    ["a", "bc"].find(word => word.length > 1).length
  right: |
    (["a", "bc"].find(word => word.length > 1) ?? "").length

parse/if-value-without-else:
  about: An `if` is used as a value, and has none when its condition fails.
  added: true
  wrong: |
    let sign = if now() > 0 { "+" }
    sign
  right: |
    let sign = if now() > 0 { "+" } else { "-" }
    sign

parse/lanes-unchecked:
  about: A `par for` is a statement, so a lane that fails goes unnoticed.
  added: true
  wrong: |
    subagent fn translate(page: string) { @`Translate ${page}.`? }
    par for page in ["a.md"] { translate(page) }
    "All translated."
  right: |
    subagent fn translate(page: string) { @`Translate ${page}.`? }
    for result in par for page in ["a.md"] { translate(page) } { result? }
    "All translated."

parse/par-shared-agent:
  about: A lane asks an agent that all the lanes can see, so what it hears would depend on their timing.
  wrong: |
    let scholar = agent {}
    par for tree in ["ash", "elm"] { scholar@`Describe the ${tree}.`? }
  right: |
    let scholar = agent {}
    par for tree in ["ash", "elm"] { scholar.fork()@`Describe the ${tree}.`? }

parse/merge-in-race:
  about: A lane of a race calls `merge`. Its work could land before another lane has won.
  wrong: |
    ---
    mode: subagent
    tools: worktree, merge
    ---
    race for n in [1, 2] { merge({ tree: worktree({})?.path, message: `Try ${n}` })? }?
  right: |
    ---
    mode: subagent
    tools: worktree, merge
    ---
    let tree = race for n in [1, 2] { worktree({})? }?
    merge({ tree: tree.path, message: "The winner" })?

parse/not-an-agent:
  about: What stands directly before a query's `@` is not an agent.
  wrong: |
    let critic = "You review."
    critic@`Is this good?`?
  right: |
    let critic = agent { system: "You review." }
    critic@`Is this good?`?

parse/agent-as-data:
  about: An agent is inserted in text, turned into JSON, or passed into or out of a `subagent fn` or a theta.
  wrong: |
    let poet = agent {}
    @`Judge this: ${poet}`?
  right: |
    let poet = agent {}
    let poem = poet@`Write a poem.`?
    @`Judge this: ${poem}`?
