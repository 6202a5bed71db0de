runtime/match-error:
  about: No arm of a `match` fits the value.
  found_by: running
  wrong: |
    match "maybe".trim() { "yes" => true, "no" => false }
  right: |
    match "maybe".trim() { "yes" => true, _ => false }

runtime/index-out-of-bounds:
  about: An index is not a position in its array.
  found_by: running
  wrong: |
    let words = "one two".split(" ")
    words[words.length]
  right: |
    let words = "one two".split(" ")
    words[words.length - 1]

runtime/null-member-access:
  about: A field or method of `null` is read.
  found_by: running
  wrong: |
    let owner: string | null = null
    owner.length
  right: |
    let owner: string | null = null
    owner == null ? 0 : owner.length

runtime/null-index-access:
  about: '`null` is indexed.'
  found_by: running
  wrong: |
    let tags: array<string> | null = null
    tags[0]
  right: |
    let tags: array<string> | null = null
    tags == null ? "" : tags[0]

runtime/missing-object-key:
  about: An object has no such field.
  found_by: running
  wrong: |
    schema Prices { tea: number }
    let prices = Prices { tea: 2 }
    prices["cake"]
  right: |
    schema Prices { tea: number }
    let prices = Prices { tea: 2 }
    !prices.has("cake") ? 0 : prices["cake"]

runtime/invoke-depth-exceeded:
  about: Calls across files and into subagents nest more than 32 deep.
  found_by: running
  wrong:
    "": |
      step-1.theta invokes step-2.theta, and so on to step-40.theta
  right:
    "": |
      one theta invokes step-1.theta to step-40.theta, in turn

runtime/non-object-receiver:
  about: A field is read from a value that has none, such as a number or a Result.
  found_by: running
  wrong: |
    fn size(value) { value.length }
    size(Ok("text"))
  right: |
    fn size(value) { value.length }
    size("text")

runtime/internal-error:
  about: A value whose type was unknown at load is of the wrong kind.
  found_by: running
  wrong: |
    fn double(n) { n * 2 }
    double("4")
  right: |
    fn double(n) { n * 2 }
    double(4)

runtime/invalid-argument:
  about: A built-in or an option is given a value that it cannot take.
  found_by: running
  wrong: |
    ["a", "b"].zip([1])
  right: |
    ["a", "b"].zip([1, 2])

runtime/wrong-type:
  about: A value whose type was unknown at load enters a variable, parameter or field of another type.
  found_by: running
  wrong: |
    fn same(x) { x }
    let count: integer = same("4")
    count
  right: |
    fn same(x) { x }
    let count: integer = same(4)
    count

runtime/par-max-non-positive:
  about: The `max` of a `par for` is below 1, so the items run one at a time.
  found_by: running
  wrong: |
    let items = [1, 2]
    par for n in items max items.length - 2 { n * n }
  right: |
    let items = [1, 2]
    par for n in items max items.length { n * n }

runtime/par-max-non-integer:
  about: The `max` of a `par for` is not a whole number, so the items run one at a time.
  found_by: running
  wrong: |
    fn squares(width) { par for n in [1, 2] max width { n * n } }
    squares(2.5)
  right: |
    fn squares(width) { par for n in [1, 2] max width { n * n } }
    squares(2)

runtime/limit-exceeded:
  about: A run has passed a limit on memory, on recursion, or on the size of a value.
  added: true
  found_by: running
  wrong: |
    fn count(n: integer): integer { count(n + 1) }
    count(0)
  right: |
    fn count(n: integer): integer { n < 9 ? count(n + 1) : n }
    count(0)

runtime/defer-failed:
  about: A `defer` ended in an `Err` or a panic, or ran out of time after the run was stopped.
  added: true
  found_by: running
  wrong: |
    defer { "x".toInteger()? }
    1
  right: |
    defer { "1".toInteger()? }
    1

runtime/missing-folder:
  about: The `cwd` of a call names no folder.
  added: true
  found_by: running
  wrong: |
    subagent fn look() { @`What is here?`? }
    look() with { cwd: "no such folder" }
  right: |
    subagent fn look() { @`What is here?`? }
    look() with { cwd: "." }

runtime/shared-agent:
  about: Two lanes of one loop use the same agent, and at least one asks it. The run ends.
  found_by: running
  wrong: |
    fn pick(team: array<Agent>): Agent { team[0] }
    let team = [agent {}]
    par for n in [1, 2] { pick(team)@`Name ${n} rivers.`? }
  right: |
    fn pick(team: array<Agent>): Agent { team[0] }
    let team = [agent {}]
    par for n in [1, 2] { pick(team).fork()@`Name ${n} rivers.`? }

runtime/agent-out-of-reach:
  about: An agent is used outside the theta or the `subagent fn` that made it.
  found_by: running
  wrong: |
    fn hide(value) { value }
    subagent fn hire() { hide(agent {}) }
    let poet = hire()?
    poet@`Write a poem.`?
  right: |
    fn hire() { agent {} }
    let poet = hire()
    poet@`Write a poem.`?

runtime/invalid-graph:
  about: The `key` and `after` of a `par for` give a key twice, name a key that no item has, or form a cycle.
  found_by: running
  wrong: |
    par for n in [1, 2] key n after [3 - n] { n }
  right: |
    par for n in [1, 2] key n after range(1, n) { n }
