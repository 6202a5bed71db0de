parse/integer-narrowing:
  about: A `number` stands where an `integer` belongs.
  wrong: |
    let half: integer = 7 / 2
    half
  right: |
    let half: integer = (7 / 2).floor()
    half

parse/non-boolean-condition:
  about: A condition, or an operand of `!`, `&&` or `||`, is not a boolean.
  wrong: |
    let note = "late"
    note ? note : "none"
  right: |
    let note = "late"
    note != "" ? note : "none"

parse/mixed-plus-operands:
  about: '`+` is given something other than two numbers or two strings.'
  wrong: |
    let round = 2
    "round " + round
  right: |
    let round = 2
    "round " + round.toString()

parse/non-numeric-arithmetic-operands:
  about: '`-`, `*`, `/` or `%` is given something other than numbers.'
  wrong: |
    "-" * 20
  right: |
    "-".repeat(20)

parse/non-orderable-operands:
  about: '`<`, `<=`, `>` or `>=` is given something other than two numbers or two strings.'
  wrong: |
    "10" > 9
  right: |
    "10".toNumber()? > 9

parse/non-indexable-receiver:
  about: Something other than an array or an object is indexed.
  wrong: |
    "theta"[0]
  right: |
    "theta".slice(0, 1)

parse/non-string-object-index:
  about: An object is indexed with something other than a string.
  wrong: |
    schema Task { title: string }
    let task = Task { title: "Tidy" }
    task[0]
  right: |
    schema Task { title: string }
    let task = Task { title: "Tidy" }
    task["title"]

parse/array-element-type-mismatch:
  about: An element does not fit the array's declared type.
  wrong: |
    let ports: array<integer> = [80, "443"]
    ports
  right: |
    let ports: array<integer> = [80, 443]
    ports

parse/array-no-common-type:
  about: An array mixes schemas, and no union is declared for it.
  wrong: |
    schema Note { text: string }
    schema Link { url: string }
    let items = [Note { text: "a" }, Link { url: "b" }]
    items
  right: |
    schema Note { text: string }
    schema Link { url: string }
    let items: array<Note | Link> = [Note { text: "a" }, Link { url: "b" }]
    items

parse/return-no-common-type:
  about: A function with no declared type gives values of different types.
  wrong: |
    fn first(words: array<string>) {
      if words.length == 0 { return null }
      words[0]
    }
  right: |
    fn first(words: array<string>): string | null {
      if words.length == 0 { return null }
      words[0]
    }

parse/match-arm-type-mismatch:
  about: The arms of a `match` give values of different types.
  wrong: |
    match 2 { 0 => "none", _ => 1 }
  right: |
    match 2 { 0 => "none", _ => "some" }

parse/non-string-array-join:
  about: '`join` is called on an array that does not hold strings.'
  wrong: |
    [1, 2].join(", ")
  right: |
    ["1", "2"].join(", ")

parse/let-rhs-type-mismatch:
  about: A variable's first value does not fit its declared type.
  wrong: |
    let owner: string = null
    owner
  right: |
    let owner: string | null = null
    owner

parse/reassign-rhs-type-mismatch:
  about: An assigned value does not fit the variable's type.
  wrong: |
    let mut owner = null
    owner = "Ines"
    owner
  right: |
    let mut owner: string | null = null
    owner = "Ines"
    owner

parse/return-type-mismatch:
  about: A function's value does not fit its declared type.
  added: true
  wrong: |
    fn size(text: string): string { text.length }
  right: |
    fn size(text: string): integer { text.length }

parse/generic-arity-mismatch:
  about: '`array` does not have one type argument, or `Result` two.'
  wrong: |
    fn ask(): Result<string> { @`Name a tree.` }
  right: |
    fn ask(): Result<string, QueryError> { @`Name a tree.` }

parse/void-in-non-return-position:
  about: '`void` is used other than as a return type.'
  wrong: |
    fn save(): Result<void, QueryError> { Ok(null) }
  right: |
    fn save(): Result<null, QueryError> { Ok(null) }

parse/unresolved-named-type:
  about: A type's name is not declared or imported, or is constructed and has no fields.
  wrong: |
    @<int>`How many pages?`
  right: |
    @<integer>`How many pages?`

parse/stdlib-arity-mismatch:
  about: A built-in method or function is given the wrong number of arguments.
  wrong: |
    ["a", "b"].join()
  right: |
    ["a", "b"].join(", ")

parse/stdlib-arg-type-mismatch:
  about: A built-in method or function is given an argument of the wrong type.
  wrong: |
    "2026-01".startsWith(2026)
  right: |
    "2026-01".startsWith("2026")

parse/invalid-regex:
  about: A regular expression that is written out cannot be compiled.
  added: true
  wrong: |
    "12 kg".match("[0-9]+(?= kg)")
  right: |
    "12 kg".match("([0-9]+) kg")

parse/impossible-comparison:
  about: A union of literals is compared with a value outside it.
  added: true
  wrong: |
    let vote: "yes" | "no" = @`Ship it?`?
    vote == "Yes"
  right: |
    let vote: "yes" | "no" = @`Ship it?`?
    vote == "yes"

parse/error-type-mismatch:
  about: A function gives an `Err` of another type than it declares, so a caller that reads its fields would panic.
  added: true
  wrong: |
    fn host(): Result<string, QueryError> { Err("no host") }
    host()
  right: |
    fn host(): Result<string, QueryError | string> { Err("no host") }
    host()
