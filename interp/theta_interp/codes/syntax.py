"""Text that does not fit the grammar."""

from .registry import error

SYNTAX_ERROR = error("parse/syntax-error", "{problem}", "{advice}")
UNSUPPORTED_FEATURE = error("parse/unsupported-feature", "Theta has no {feature}", "{advice}")
SINGLE_LINE_IF = error(
    "parse/single-line-if", "the body of `{keyword}` needs braces", "put it in `{{ … }}`, with the `{{` on this line"
)
FN_PARAM_LIST_UNCLOSED = error(
    "parse/fn-param-list-unclosed", "this parameter list is never closed", "add `)` after the last parameter"
)
FN_PARAM_NOT_IDENTIFIER = error(
    "parse/fn-param-not-identifier", "a parameter must start with its name", "write `name: Type`"
)
ASSIGNMENT_AS_EXPRESSION = error(
    "parse/assignment-as-expression",
    "an assignment has no value, so it cannot stand here",
    "write `==` to compare, or assign on a line of its own",
)
ASSIGNMENT_TO_MEMBER_OR_INDEX = error(
    "parse/assignment-to-member-or-index",
    "a field or an element cannot be changed in place",
    "assign a new value: `p = Point {{ ...p, x: 1 }}`, or `m = m.set(key, value)`",
)
INCREMENT_DECREMENT = error("parse/increment-decrement", "Theta has no `{operator}`", "write `{sign}= 1`")
COMPARISON_CHAINING = error("parse/comparison-chaining", "comparisons cannot be chained", "write `a < b && b < c`")
LET_WITHOUT_INITIALISER = error("parse/let-without-initialiser", "`{name}` is given no value", "write `let {name} = …`")
STATEMENT_IN_ARM_BODY = error(
    "parse/statement-in-arm-body",
    "a `match` arm cannot start with this statement",
    "put it in `{{ … }}`",
)
BLOCK_EXPR_MISSING_TAIL = error(
    "parse/block-expr-missing-tail",
    "this block is used as a value but does not end with one",
    "end it with an expression, `null` if nothing else fits",
)
DOC_COMMENT_MISPLACED = error(
    "parse/doc-comment-misplaced",
    "this `///` comment documents nothing",
    "write `//`, or move it above a schema, field, enum, variant or fn",
)
REST_PATTERN_NOT_SUPPORTED = error(
    "parse/rest-pattern-not-supported",
    "a pattern cannot take the rest of a value",
    "list every element, or use `slice`",
)
ANNOTATION_TYPE_NOT_EXPRESSION = error(
    "parse/annotation-type-not-expression",
    "this is not a type",
    "types look like `string`, `array<Name>`, `A | null` or `{{ a: integer }}`",
)
