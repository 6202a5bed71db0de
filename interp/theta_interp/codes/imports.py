"""Libraries."""

from .registry import error

IMPORT_NON_THETALIB_EXTENSION = error(
    "parse/import-non-thetalib-extension",
    "`{path}` is not a .thetalib file",
    "move what is shared into a library, or run a theta with `invoke`",
)
THETALIB_TOP_LEVEL_STATEMENT = error(
    "parse/thetalib-top-level-statement", "a library holds only declarations", "move this into a `fn`"
)
IMPORT_NAME_COLLISION = error(
    "parse/import-name-collision", "the name `{name}` is taken", "import it under another with `as`"
)
IMPORT_UNKNOWN_SYMBOL = error(
    "parse/import-unknown-symbol",
    "`{path}` has no `{name}`",
    "a library offers what it declares, and what it passes on with `export`",
)
IMPORT_RESERVED_SYNTHESISED_NAME = error(
    "parse/import-reserved-synthesised-name",
    "names like `{name}` are kept for generated schemas and tools",
    "choose another name",
)
IMPORT_MISSING_FROM_CLAUSE = error(
    "parse/import-missing-from-clause", "this does not say which library it means", 'add `from "./name.thetalib"`'
)
IMPORT_MALFORMED_SPECIFIER_LIST = error(
    "parse/import-malformed-specifier-list", "this is not a list of names", "write `{{ first, second as other }}`"
)
EXPORT_IN_THETA = error(
    "parse/export-in-theta",
    "nothing can import from a .theta file, so it cannot `export`",
    "write `import`, or move this to a library",
)
EXPORT_NOT_TOP_LEVEL = error(
    "parse/export-not-top-level", "`export` can only stand at the top of a file", "move it out of the block"
)
IMPORT_NOT_TOP_LEVEL = error(
    "parse/import-not-top-level", "`import` can only stand at the top of a file", "move it out of the block"
)
IMPORTED_TYPE_NAME_COLLISION = error(
    "load/imported-type-name-collision",
    "`{name}` is also the name of another type that this import depends on",
    "choose another name after `as`",
)
IMPORT_CYCLE = error(
    "load/import-cycle", "these libraries import one another: {cycle}", "move what they share into a third library"
)
UNRESOLVABLE_THETALIB_PATH = error(
    "load/unresolvable-thetalib-path", "`{path}` cannot be read: {reason}", "paths start from the folder of this file"
)
LIBRARY_NEEDS_TOOL = error(
    "load/library-needs-tool", "`{name}` needs the tool `{tool}`, which this theta lacks", "add `{tool}` to `tools:`"
)
