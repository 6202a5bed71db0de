parse/extra-object-field:
  about: A constructor or a pattern names a field that its schema lacks.
  wrong: |
    schema Task { title: string }
    Task { title: "Tidy", done: false }
  right: |
    schema Task { title: string }
    Task { title: "Tidy" }

parse/missing-object-field:
  about: A constructor leaves out a field.
  wrong: |
    schema Task { title: string, owner: string | null }
    Task { title: "Tidy" }
  right: |
    schema Task { title: string, owner: string | null }
    Task { title: "Tidy", owner: null }

parse/object-field-type-mismatch:
  about: A field is given, or matched against, a value of the wrong type.
  wrong: |
    schema Task { hours: number }
    Task { hours: "2" }
  right: |
    schema Task { hours: number }
    Task { hours: 2 }

parse/by-on-object-schema:
  about: '`by` stands on a schema that is not a union.'
  wrong: |
    schema Pass by kind { kind: "pass" }
  right: |
    schema Pass { kind: "pass" }

parse/result-in-schema-position:
  about: A Result is part of a type that needs a JSON form.
  wrong: |
    schema Run { output: Result<string, QueryError> }
  right: |
    schema Run { output: string | null }

parse/redundant-wire-name:
  about: A wire name equals the field's name.
  wrong: |
    schema Task { title as "title": string }
  right: |
    schema Task { title: string }

parse/wire-name-collision:
  about: Two fields of a schema have one name, in code or in JSON.
  wrong: |
    schema Task { key as "id": string, id: integer }
  right: |
    schema Task { key as "id": string, serial: integer }

parse/empty-schema-body:
  about: A schema or an inline object type does not start with a field.
  wrong: |
    schema Task {}
  right: |
    schema Task { title: string }

parse/malformed-schema-field:
  about: 'A later field of a schema is not `name: Type`.'
  wrong: |
    schema Task { title: string, owner: string = "nobody" }
  right: |
    schema Task { title: string, owner?: string }

parse/schema-body-unclosed:
  about: A schema has no `}`.
  wrong: |
    schema Task {
      title: string,
  right: |
    schema Task {
      title: string,
    }

parse/enum-body-unclosed:
  about: An enum has no `}`.
  wrong: |
    enum Vote {
      Yes,
      No,
  right: |
    enum Vote {
      Yes,
      No,
    }

parse/duplicate-inline-field-name:
  about: An inline object type has a field twice.
  wrong: |
    @<{ low: number, low: number }>`Guess the range.`
  right: |
    @<{ low: number, high: number }>`Guess the range.`

parse/quoted-inline-field-name:
  about: A field of an inline object type is in quotes.
  wrong: |
    @<{ "score": number }>`Rate it.`
  right: |
    @<{ score: number }>`Rate it.`

parse/renamed-inline-field-name:
  about: A field of an inline object type has a wire name.
  wrong: |
    @<{ score as "Score": number }>`Rate it.`
  right: |
    schema Rating { score as "Score": number }
    @<Rating>`Rate it.`

parse/inline-field-name-not-identifier:
  about: A field of an inline object type does not have a plain name.
  wrong: |
    @<{ top-score: number }>`Rate it.`
  right: |
    @<{ top_score: number }>`Rate it.`

parse/malformed-alias-rhs:
  about: What follows `schema Name =` is not one type or a union.
  wrong: |
    schema Size = "small" "large"
  right: |
    schema Size = "small" | "large"

parse/schema-type-not-expression:
  about: The type of a schema's field, or an arm of its union, is not a type.
  wrong: |
    schema Task { owner: string? }
  right: |
    schema Task { owner: string | null }

parse/empty-enum-body:
  about: An enum has no variants.
  wrong: |
    enum Vote {}
  right: |
    enum Vote { Yes, No }

parse/unknown-variant:
  about: An enum has no such variant.
  wrong: |
    enum Vote { Yes, No }
    Vote.Yea
  right: |
    enum Vote { Yes, No }
    Vote.Yes

parse/duplicate-enum-value:
  about: Two variants have one value.
  wrong: |
    enum Size { Small = "s", Medium = "s" }
  right: |
    enum Size { Small = "s", Medium = "m" }

parse/duplicate-enum-variant-name:
  about: An enum has a variant twice.
  wrong: |
    enum Size { Small, Large, Small }
  right: |
    enum Size { Small, Large }

parse/non-string-enum-value:
  about: A variant's value is not a string.
  wrong: |
    enum Priority { High = 1 }
  right: |
    enum Priority { High = "1" }

parse/inline-enum:
  about: An enum is written inside a type.
  wrong: |
    schema Task { size: enum["small", "large"] }
  right: |
    schema Task { size: "small" | "large" }

parse/ambiguous-discriminator:
  about: Several fields tell a union's schemas apart, and none is chosen with `by`.
  wrong: |
    schema Pass { kind: "pass", colour: "green" }
    schema Fail { kind: "fail", colour: "red" }
    schema Outcome = Pass | Fail
  right: |
    schema Pass { kind: "pass", colour: "green" }
    schema Fail { kind: "fail", colour: "red" }
    schema Outcome by kind = Pass | Fail

parse/missing-discriminator:
  about: No field tells a union's schemas apart.
  wrong: |
    schema Pass { seconds: number }
    schema Fail { reason: string }
    schema Outcome = Pass | Fail
  right: |
    schema Pass { kind: "pass", seconds: number }
    schema Fail { kind: "fail", reason: string }
    schema Outcome = Pass | Fail

parse/absent-discriminator-field:
  about: A schema of a union lacks the field named after `by`.
  wrong: |
    schema Pass { kind: "pass" }
    schema Fail { type: "fail" }
    schema Outcome by kind = Pass | Fail
  right: |
    schema Pass { kind: "pass" }
    schema Fail { kind: "fail" }
    schema Outcome by kind = Pass | Fail

parse/duplicate-discriminator-value:
  about: Two schemas of a union have the same value in the field that should tell them apart.
  wrong: |
    schema Pass { kind: "done" }
    schema Fail { kind: "done", reason: string }
    schema Outcome = Pass | Fail
  right: |
    schema Pass { kind: "pass" }
    schema Fail { kind: "fail", reason: string }
    schema Outcome = Pass | Fail

parse/nested-discriminator:
  about: The field named after `by` is an inline object.
  wrong: |
    schema Pass { kind: { is: "pass" } }
    schema Fail { kind: { is: "fail" } }
    schema Outcome by kind = Pass | Fail
  right: |
    schema Pass { kind: "pass" }
    schema Fail { kind: "fail" }
    schema Outcome by kind = Pass | Fail

parse/non-string-discriminator:
  about: The field that tells a union's schemas apart is a number or a boolean.
  wrong: |
    schema Pass { ok: true }
    schema Fail { ok: false }
    schema Outcome = Pass | Fail
  right: |
    schema Pass { ok: "yes" }
    schema Fail { ok: "no" }
    schema Outcome = Pass | Fail

parse/non-literal-discriminator:
  about: The field named after `by` does not have one fixed value.
  wrong: |
    schema Pass { kind: "pass" }
    schema Fail { kind: string }
    schema Outcome by kind = Pass | Fail
  right: |
    schema Pass { kind: "pass" }
    schema Fail { kind: "fail" }
    schema Outcome by kind = Pass | Fail

parse/type-alias-cycle:
  about: An alias stands for itself.
  wrong: |
    schema Outline = string | Outline
  right: |
    schema Outline = string | array<Outline>
