load/invalid-encoding:
  about: A file is not UTF-8. The wrong example is saved as Latin-1.
  wrong_encoding: latin-1
  wrong: |
    @`Translate "déjà vu".`
  right: |
    @`Translate "déjà vu".`

load/source-too-large:
  about: A file, or its frontmatter with all aliases expanded, is larger than 2 MB.
  added: true
  wrong: |
    ---
    mode: prompt
    x1: &a [lorem, lorem, lorem, lorem, lorem, lorem, lorem, lorem, lorem]
    x2: &b [*a, *a, *a, *a, *a, *a, *a, *a, *a]
    x3: &c [*b, *b, *b, *b, *b, *b, *b, *b, *b]
    x4: &d [*c, *c, *c, *c, *c, *c, *c, *c, *c]
    x5: &e [*d, *d, *d, *d, *d, *d, *d, *d, *d]
    x6: &f [*e, *e, *e, *e, *e, *e, *e, *e, *e]
    ---
    @`Sum up this project.`
  right: |
    ---
    mode: prompt
    ---
    @`Sum up this project.`

parse/nesting-too-deep:
  about: Brackets nest more than 200 deep, a chain of operators or `else if` is more than 1,000 long, or a chain of files more than 200.
  added: true
  wrong: |
    (((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((
    (((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((
    (((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((((
    1
    )))))))))))))))))))))))))))))))))))))))))))))))))))))))))))))))))))
    )))))))))))))))))))))))))))))))))))))))))))))))))))))))))))))))))))
    )))))))))))))))))))))))))))))))))))))))))))))))))))))))))))))))))))
  right: |
    1

parse/illegal-escape:
  about: A string has a backslash before a character that is no escape.
  wrong: |
    "C:\Users"
  right: |
    "C:\\Users"

parse/invalid-unicode-escape:
  about: A `\u{…}` names a surrogate, or a value above 10FFFF.
  wrong: |
    "\u{D83C}\u{DF32}"
  right: |
    "\u{1F332}"

parse/literal-newline-in-string:
  about: A string is still open at the end of its line.
  wrong: |
    "one
    two"
  right: |
    "one\ntwo"

parse/unterminated-string:
  about: A string is still open at the end of the file, or of a parameter's default.
  wrong: |
    ---
    mode: prompt
    params:
      branch: string = "main
    ---
    branch
  right: |
    ---
    mode: prompt
    params:
      branch: string = "main"
    ---
    branch

parse/invalid-path-separator:
  about: A path in `import`, `invoke` or `tools:` has a backslash.
  wrong: |
    import { shout } from ".\\text.thetalib"
    shout("hi")
  right: |
    import { shout } from "./text.thetalib"
    shout("hi")
  beside:
    text.thetalib: |
      fn shout(text: string): string { text.toUpperCase() }

parse/stray-backslash:
  about: A backslash stands outside any string or template.
  wrong: |
    "one, " + \
      "two"
  right: |
    "one, " +
      "two"

parse/block-comment:
  about: A comment is written `/* … */`.
  wrong: |
    /* The first step. */
    @`Sum up this project.`
  right: |
    // The first step.
    @`Sum up this project.`

parse/integer-literal-out-of-range:
  about: An integer is above 2^53 − 1.
  wrong: |
    10000000000000000000
  right: |
    1e19

parse/number-literal-not-finite:
  about: A number is too large for a double.
  wrong: |
    1e999
  right: |
    1e308

parse/illegal-template-escape:
  about: A template has a backslash before a character that is no escape.
  wrong: |
    @`What does \d match?`
  right: |
    @`What does \\d match?`

parse/unterminated-template:
  about: A template has no closing backtick.
  wrong: |
    @`Sum up this project.
  right: |
    @`Sum up this project.`
