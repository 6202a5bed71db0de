parse/import-non-thetalib-extension:
  about: An imported path does not end in `.thetalib`.
  wrong: |
    import { shout } from "./text"
    shout("hi")
  right: |
    import { shout } from "./text.thetalib"
    shout("hi")
  beside:
    text.thetalib: |
      fn shout(text: string): string { text.toUpperCase() }

parse/thetalib-top-level-statement:
  about: A library has a statement outside its functions.
  wrong:
    limits.thetalib: |
      let rounds = 3
  right:
    limits.thetalib: |
      fn rounds(): integer { 3 }

parse/import-name-collision:
  about: An imported name is already imported or declared.
  wrong: |
    import { shout } from "./text.thetalib"
    fn shout(text: string): string { text + "!" }
  right: |
    import { shout as upper } from "./text.thetalib"
    fn shout(text: string): string { upper(text) + "!" }
  beside:
    text.thetalib: |
      fn shout(text: string): string { text.toUpperCase() }

parse/import-unknown-symbol:
  about: A library neither declares nor exports an imported name.
  wrong: |
    import { yell } from "./text.thetalib"
    yell("hi")
  right: |
    import { shout } from "./text.thetalib"
    shout("hi")
  beside:
    text.thetalib: |
      fn shout(text: string): string { text.toUpperCase() }

parse/import-reserved-synthesised-name:
  about: An import takes a name of the form that generated schemas and tools have.
  wrong: |
    import { shout as __inline_0123456789abcdef } from "./text.thetalib"
    __inline_0123456789abcdef("hi")
  right: |
    import { shout as upper } from "./text.thetalib"
    upper("hi")
  beside:
    text.thetalib: |
      fn shout(text: string): string { text.toUpperCase() }

parse/import-missing-from-clause:
  about: An `import` or `export` is not a list of names followed by `from` and a path.
  wrong: |
    import { shout }
    shout("hi")
  right: |
    import { shout } from "./text.thetalib"
    shout("hi")
  beside:
    text.thetalib: |
      fn shout(text: string): string { text.toUpperCase() }

parse/import-malformed-specifier-list:
  about: The braces of an `import` or `export` do not hold names parted by commas.
  wrong: |
    import { shout: upper } from "./text.thetalib"
    upper("hi")
  right: |
    import { shout as upper } from "./text.thetalib"
    upper("hi")
  beside:
    text.thetalib: |
      fn shout(text: string): string { text.toUpperCase() }

parse/export-in-theta:
  about: A `.theta` file has an `export`.
  wrong: |
    export { shout } from "./text.thetalib"
    shout("hi")
  right: |
    import { shout } from "./text.thetalib"
    shout("hi")
  beside:
    text.thetalib: |
      fn shout(text: string): string { text.toUpperCase() }

parse/export-not-top-level:
  about: An `export` stands inside a block.
  wrong:
    all.thetalib: |
      fn setup() {
        export { shout } from "./text.thetalib"
      }
  right:
    all.thetalib: |
      export { shout } from "./text.thetalib"
  beside:
    text.thetalib: |
      fn shout(text: string): string { text.toUpperCase() }

parse/import-not-top-level:
  about: An `import` stands inside a block.
  wrong: |
    fn cheer() {
      import { shout } from "./text.thetalib"
      shout("go")
    }
  right: |
    import { shout } from "./text.thetalib"
    fn cheer() {
      shout("go")
    }
  beside:
    text.thetalib: |
      fn shout(text: string): string { text.toUpperCase() }

load/imported-type-name-collision:
  about: A type is imported under the name of another type that it contains.
  wrong: |
    import { Order as Item } from "./shop.thetalib"
    @<Item>`Make up an order.`
  right: |
    import { Order as Purchase } from "./shop.thetalib"
    @<Purchase>`Make up an order.`
  beside:
    shop.thetalib: |
      schema Item { name: string }
      schema Order { items: array<Item> }

load/import-cycle:
  about: Libraries import one another in a circle.
  wrong:
    votes.thetalib: |
      import { ask } from "./ask.thetalib"
      enum Vote { Yes, No }
  right:
    votes.thetalib: |
      enum Vote { Yes, No }
  beside:
    ask.thetalib: |
      import { Vote } from "./votes.thetalib"
      fn ask() { @<Vote>`Ship it?` }

load/unresolvable-thetalib-path:
  about: An imported library cannot be read, or its path is not relative.
  wrong: |
    import { shout } from "text.thetalib"
    shout("hi")
  right: |
    import { shout } from "./text.thetalib"
    shout("hi")
  beside:
    text.thetalib: |
      fn shout(text: string): string { text.toUpperCase() }

load/library-needs-tool:
  about: An imported function calls a tool that the theta does not list.
  added: true
  beside:
    kit.thetalib: |
      fn notes(): string { read({ path: "notes.md" })? }
  wrong: |
    import { notes } from "./kit.thetalib"
    @`Sum up: ${notes()?}`
  right: |
    ---
    mode: prompt
    tools: read
    ---
    import { notes } from "./kit.thetalib"
    @`Sum up: ${notes()?}`
