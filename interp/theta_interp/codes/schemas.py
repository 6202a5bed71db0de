"""Schemas, enums and unions."""

from .registry import error, warning

EXTRA_OBJECT_FIELD = error("parse/extra-object-field", "`{schema}` has no field `{name}`", "it has {fields}")
MISSING_OBJECT_FIELD = error(
    "parse/missing-object-field",
    "this `{schema}` lacks {fields}",
    "give every field, or declare it as `name?: Type` so that it may be left out",
)
OBJECT_FIELD_TYPE_MISMATCH = error(
    "parse/object-field-type-mismatch",
    "the field `{name}` must be {expected}, but this is {actual}",
    "change the value or the field's type",
)
BY_ON_OBJECT_SCHEMA = error(
    "parse/by-on-object-schema",
    "`by` belongs on a union of schemas",
    "remove it, or write `schema Name by field = A | B`",
)
RESULT_IN_SCHEMA_POSITION = error(
    "parse/result-in-schema-position",
    "a Result has no JSON form, so it cannot be part of a schema",
    "declare a union of your own, with a `kind` field",
)
REDUNDANT_WIRE_NAME = warning(
    "parse/redundant-wire-name", "the wire name `{name}` is the same as the field's name", "remove the `as` clause"
)
WIRE_NAME_COLLISION = error(
    "parse/wire-name-collision",
    "two fields go by the name `{name}`",
    "give each field a name and a wire name of its own",
)
EMPTY_SCHEMA_BODY = error(
    "parse/empty-schema-body", "a schema needs at least one field", "add one, as in `{{ name: string }}`"
)
MALFORMED_SCHEMA_FIELD = error(
    "parse/malformed-schema-field",
    "this is not a field",
    'write `name: Type` or `name as "wire": Type`, with commas between fields',
)
SCHEMA_BODY_UNCLOSED = error(
    "parse/schema-body-unclosed", "this schema is never closed", "add `}}` after its last field"
)
ENUM_BODY_UNCLOSED = error("parse/enum-body-unclosed", "this enum is never closed", "add `}}` after its last variant")
DUPLICATE_INLINE_FIELD_NAME = error(
    "parse/duplicate-inline-field-name", "the field `{name}` is listed twice", "remove or rename one"
)
QUOTED_INLINE_FIELD_NAME = error(
    "parse/quoted-inline-field-name",
    "a field's name cannot be quoted",
    "remove the quotes; a named schema can give a wire name with `as`",
)
RENAMED_INLINE_FIELD_NAME = error(
    "parse/renamed-inline-field-name",
    "a field of an inline type cannot have a wire name",
    "declare a named schema for this type",
)
INLINE_FIELD_NAME_NOT_IDENTIFIER = error(
    "parse/inline-field-name-not-identifier", "this is not a field's name", "names have letters, digits and `_` only"
)
MALFORMED_ALIAS_RHS = error(
    "parse/malformed-alias-rhs",
    "this schema is not one type or a union",
    "write `schema Name = A | B`, with nothing else on the line",
)
SCHEMA_TYPE_NOT_EXPRESSION = error(
    "parse/schema-type-not-expression",
    "this is not a type",
    "types look like `string`, `array<Name>`, `A | null` or `{{ a: integer }}`",
)
EMPTY_ENUM_BODY = error(
    "parse/empty-enum-body", "an enum needs at least one variant", "add one, as in `{{ Low, High }}`"
)
UNKNOWN_VARIANT = error("parse/unknown-variant", "`{enum}` has no variant `{name}`", "it has {variants}")
DUPLICATE_ENUM_VALUE = error(
    "parse/duplicate-enum-value", "two variants have the value `{value}`", "give each variant a value of its own"
)
DUPLICATE_ENUM_VARIANT_NAME = error(
    "parse/duplicate-enum-variant-name", "the variant `{name}` is listed twice", "remove or rename one"
)
NON_STRING_ENUM_VALUE = error("parse/non-string-enum-value", "a variant's value must be a string", "put it in quotes")
INLINE_ENUM = error(
    "parse/inline-enum",
    "an enum cannot be written inside a type",
    'write a union such as `"a" | "b"`, or declare an `enum`',
)
AMBIGUOUS_DISCRIMINATOR = error(
    "parse/ambiguous-discriminator",
    "more than one field tells the variants of `{name}` apart: {fields}",
    "choose one with `schema {name} by field = …`",
)
MISSING_DISCRIMINATOR = error(
    "parse/missing-discriminator",
    "no field tells the variants of `{name}` apart",
    'give each a field such as `kind: "…"`, with a value of its own',
)
ABSENT_DISCRIMINATOR_FIELD = error(
    "parse/absent-discriminator-field",
    "`{variant}` has no field `{field}`",
    "the field after `by` must be in every variant",
)
DUPLICATE_DISCRIMINATOR_VALUE = error(
    "parse/duplicate-discriminator-value",
    "two variants of `{name}` have the same `{field}`",
    "give each variant a value of its own",
)
NESTED_DISCRIMINATOR = error(
    "parse/nested-discriminator",
    "`{field}` is an object, so it cannot tell variants apart",
    "put a string literal field at the top of each variant",
)
NON_STRING_DISCRIMINATOR = error(
    "parse/non-string-discriminator", "`{field}` must be a string literal in every variant", "put the values in quotes"
)
NON_LITERAL_DISCRIMINATOR = error(
    "parse/non-literal-discriminator",
    "`{field}` must have one fixed value in each variant",
    'declare it as `{field}: "…"`',
)
TYPE_ALIAS_CYCLE = error(
    "parse/type-alias-cycle",
    "`{name}` is defined as itself: {cycle}",
    "a schema can only refer to itself through a field or an array",
)
