"""Bytes, characters and literals."""

from .registry import error, warning

INVALID_ENCODING = error(
    "load/invalid-encoding", "the file is not UTF-8: byte {offset} cannot be read", "save the file as UTF-8"
)
SOURCE_TOO_LARGE = error(
    "load/source-too-large", "{what} is larger than the limit of 2 MB", "split it, or read large data with a tool"
)
NESTING_TOO_DEEP = error(
    "parse/nesting-too-deep",
    "this is nested more than {limit} levels deep",
    "move the inner part to a `let`, a `fn` or a `schema`",
)
ILLEGAL_ESCAPE = error(
    "parse/illegal-escape",
    "`{escape}` is not an escape that strings have",
    "write `\\\\` for a backslash; the others are \\n \\t \\r \\\" \\' and \\u{{1F600}}",
)
INVALID_UNICODE_ESCAPE = error(
    "parse/invalid-unicode-escape",
    "`{escape}` is not a Unicode character",
    "use a value up to 10FFFF, outside D800 to DFFF",
)
LITERAL_NEWLINE_IN_STRING = error(
    "parse/literal-newline-in-string",
    "this string is still open at the end of its line",
    "close the quote, and write `\\n` for a line break",
)
UNTERMINATED_STRING = error("parse/unterminated-string", "this string is never closed", "add the closing quote")
INVALID_PATH_SEPARATOR = error(
    "parse/invalid-path-separator", "this path has a backslash", "write paths with `/` on every system"
)
STRAY_BACKSLASH = error(
    "parse/stray-backslash",
    "a backslash means nothing outside a string",
    "remove it; a line goes on by itself after an operator or inside brackets",
)
BLOCK_COMMENT = error("parse/block-comment", "Theta has no block comments", "start each line of the comment with `//`")
INTEGER_LITERAL_OUT_OF_RANGE = error(
    "parse/integer-literal-out-of-range",
    "this integer is too large to be held exactly",
    "stay within 9007199254740991, or add `.0` to accept rounding",
)
NUMBER_LITERAL_NOT_FINITE = error(
    "parse/number-literal-not-finite", "this number is too large", "the largest number is about 1.8e308"
)
ILLEGAL_TEMPLATE_ESCAPE = warning(
    "parse/illegal-template-escape",
    "`{escape}` is not an escape that templates have, so its backslash is dropped",
    "write `\\\\` for a backslash; the others are \\` \\$ \\n \\t and \\r",
)
UNTERMINATED_TEMPLATE = error(
    "parse/unterminated-template", "this template is never closed", "add the closing backtick"
)
