parse/discarded-query-result:
  about: A query stands as a statement, with no `?` or `let _ =`.
  wrong: |
    @`Make a plan.`
    @`Carry it out.`
  right: |
    @`Make a plan.`?
    @`Carry it out.`

parse/empty-template:
  about: A query has no text.
  wrong: |
    @``
  right: |
    @`Go on.`

parse/interpolated-result:
  about: A Result is put in a template, or given to `to_json`.
  wrong: |
    let plan = @`Make a plan.`
    @`Find the flaws in ${plan}`
  right: |
    let plan = @`Make a plan.`?
    @`Find the flaws in ${plan}`

parse/explicit-schema-mismatch:
  about: A query's `@<Type>` does not fit the type declared for its value.
  wrong: |
    let pages: integer = @<number>`How many pages?`?
    pages
  right: |
    let pages: integer = @<integer>`How many pages?`?
    pages

parse/empty-query-annotation:
  about: A query has `@<>`.
  wrong: |
    @<>`Is it done?`
  right: |
    @<boolean>`Is it done?`

parse/query-annotation-type-not-expression:
  about: What stands in `@<…>` is not a type.
  wrong: |
    @<string[]>`List three trees.`
  right: |
    @<array<string>>`List three trees.`

parse/interpolation-in-string:
  about: A quoted string has `${name}` with the name of a variable, and only backticks insert values.
  added: true
  wrong: |
    let n = 1
    "trees/${n}"
  right: |
    let n = 1
    `trees/${n}`
