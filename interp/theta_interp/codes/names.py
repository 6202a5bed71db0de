"""Declaring and using names."""

from .registry import error, warning

BINDING_CASE_MISMATCH = error(
    "parse/binding-case-mismatch",
    "the {kind} `{name}` must start with a lowercase letter or `_`",
    "capitals are for schemas and enums",
)
SCHEMA_CASE_MISMATCH = error(
    "parse/schema-case-mismatch",
    "the {kind} `{name}` must start with a capital letter",
    "lowercase names are for values",
)
RESERVED_KEYWORD_AS_IDENTIFIER = error(
    "parse/reserved-keyword-as-identifier",
    "`{name}` is a keyword and cannot be a name",
    "choose another name, such as `{name}_`",
)
UNKNOWN_IDENTIFIER = error(
    "parse/unknown-identifier",
    "`{name}` is not defined here",
    "declare it with `let` or `fn`, import it, or list it in `tools:`",
)
IMMUTABLE_REBINDING = error("parse/immutable-rebinding", "`{name}` cannot be assigned to", "{advice}")
MUT_ON_IMMUTABLE_CONTEXT = error(
    "parse/mut-on-immutable-context", "a {kind} cannot be `mut`", "copy it first: `let mut copy = {name}`"
)
MUT_ON_DISCARD = error("parse/mut-on-discard", "`_` keeps no value, so it cannot be `mut`", "remove `mut`")
NESTED_FN = error(
    "parse/nested-fn",
    "a `fn` can only be declared at the top of a file",
    "move it out, and pass what it needs as arguments",
)
FUNCTION_AS_VALUE = error(
    "parse/function-as-value", "`{name}` can only be called; it is not a value", "write `{name}(…)`"
)
TYPE_AS_VALUE = error(
    "parse/type-as-value", "`{name}` is a type, not a value", "build a value with `Schema {{ … }}` or `Enum.Variant`"
)
SHADOWED_CALLABLE_CALL = error(
    "parse/shadowed-callable-call",
    "`{name}` is a variable here, which hides the tool of that name",
    "rename the variable",
)
UNKNOWN_METHOD = error("parse/unknown-method", "{type} has no {kind} `{name}`", "{advice}")
UNKNOWN_FIELD = warning("parse/unknown-field", "{type} has no field `{name}`", "it has {fields}")
DUPLICATE_DECLARATION = warning(
    "parse/duplicate-declaration", "`{name}` is declared twice, and the later one wins", "rename or remove one of them"
)
UNUSED_VARIABLE = warning("parse/unused-variable", "`{name}` is never used", "remove it, or start its name with `_`")
UNUSED_IMPORT = warning("parse/unused-import", "`{name}` is imported but never used", "remove it from the import")
UNUSED_TOOL = warning(
    "parse/unused-tool", "the tool `{name}` is never called, and no query could use it", "remove it from `tools:`"
)
UNUSED_RESULT = warning(
    "parse/unused-result",
    "this call can fail, and nothing looks at its result",
    "add `?` to stop on failure, or write `let _ = …` to go on",
)
UNUSED_VALUE = warning(
    "parse/unused-value",
    "`{name}` gives a new value and changes nothing, so this has no effect",
    "assign the result, as in `{target} = {target}.{name}(…)`",
)
