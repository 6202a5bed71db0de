parse/syntax-error:
  about: The text is not Theta, and no other code says why.
  added: true
  wrong: |
    [1 2]
  right: |
    [1, 2]

parse/unsupported-feature:
  about: The code uses a form that other languages have and Theta does not.
  wrong: |
    @`Is it done?`? === "yes"
  right: |
    @`Is it done?`? == "yes"

parse/single-line-if:
  about: The body of an `if`, a loop or a `fn` has no braces, or they start on the next line.
  wrong: |
    for n in [1, 2] {
      if n > 1 break
    }
  right: |
    for n in [1, 2] {
      if n > 1 { break }
    }

parse/fn-param-list-unclosed:
  about: A parameter list has no `)`.
  wrong: |
    fn double(n: integer { n * 2 }
  right: |
    fn double(n: integer) { n * 2 }

parse/fn-param-not-identifier:
  about: A parameter does not start with a name.
  wrong: |
    fn double("n": integer) { n * 2 }
  right: |
    fn double(n: integer) { n * 2 }

parse/assignment-as-expression:
  about: An assignment stands where a value belongs.
  wrong: |
    let answer = @`Is it done?`?
    if answer = "no" { @`Finish it.`? }
  right: |
    let answer = @`Is it done?`?
    if answer == "no" { @`Finish it.`? }

parse/assignment-to-member-or-index:
  about: A field or an element is assigned to.
  wrong: |
    schema Task { done: boolean }
    let mut task = Task { done: false }
    task.done = true
    task
  right: |
    schema Task { done: boolean }
    let mut task = Task { done: false }
    task = Task { done: true }
    task

parse/increment-decrement:
  about: '`++` or `--` is used.'
  wrong: |
    let mut round = 0
    round++
  right: |
    let mut round = 0
    round += 1

parse/comparison-chaining:
  about: Two comparisons are chained.
  wrong: |
    let score = 4
    1 <= score <= 5
  right: |
    let score = 4
    1 <= score && score <= 5

parse/let-without-initialiser:
  about: A `let` has no value.
  wrong: |
    let mut best: string | null
    best
  right: |
    let mut best: string | null = null
    best

parse/block-expr-missing-tail:
  about: A block that is used as a value does not end with one.
  wrong: |
    let area = {
      let side = 3
      let square = side * side
    }
    area
  right: |
    let area = {
      let side = 3
      side * side
    }
    area

parse/doc-comment-misplaced:
  about: A `///` comment is not above a schema, field, enum, variant or `fn`.
  wrong: |
    /// The first step.
    @`Sum up this project.`
  right: |
    // The first step.
    @`Sum up this project.`

parse/rest-pattern-not-supported:
  about: A pattern has `...`.
  wrong: |
    let words = ["to", "be", "brief"]
    match words { [first, ...rest] => first, _ => "" }
  right: |
    let words = ["to", "be", "brief"]
    match words.slice(0, 1) { [first] => first, _ => "" }

parse/annotation-type-not-expression:
  about: The type of a variable, parameter or return value is not a type.
  wrong: |
    fn count(words: string[]): integer { words.length }
  right: |
    fn count(words: array<string>): integer { words.length }

parse/statement-in-arm-body:
  about: A `match` arm starts with a `let`, a loop or a declaration.
  wrong: |
    match @`Any typos?` {
      Ok(list) => for typo in list.lines() { @`Mend ${typo}.`? },
      Err(_) => null,
    }
  right: |
    match @`Any typos?` {
      Ok(list) => { for typo in list.lines() { @`Mend ${typo}.`? } },
      Err(_) => null,
    }
