"""Calls of functions, tools and other thetas."""

from .registry import error, warning

FN_ARITY_TOO_FEW = error(
    "parse/fn-arity-too-few", "`{name}` takes {expected}, but is given {actual}", "add what is missing"
)
FN_ARITY_TOO_MANY = error(
    "parse/fn-arity-too-many", "`{name}` takes {expected}, but is given {actual}", "remove what is extra"
)
FN_ARG_TYPE_MISMATCH = error(
    "parse/fn-arg-type-mismatch",
    "`{name}` needs {expected} for `{parameter}`, but this is {actual}",
    "change the argument or the parameter's type",
)
INVOKE_ARITY_TOO_FEW = error(
    "parse/invoke-arity-too-few",
    "`{name}` takes {expected}, but is given {actual}",
    "arguments follow the order of its `params:`",
)
INVOKE_ARITY_TOO_MANY = error(
    "parse/invoke-arity-too-many",
    "`{name}` takes {expected}, but is given {actual}",
    "arguments follow the order of its `params:`",
)
INVOKE_ARG_TYPE_MISMATCH = error(
    "parse/invoke-arg-type-mismatch",
    "`{name}` needs {expected} for `{parameter}`, but this is {actual}",
    "change the argument or the parameter's type",
)
INVOKE_RETURN_TYPE_MISMATCH = error(
    "parse/invoke-return-type-mismatch",
    "`{name}` gives {actual}, not {expected}",
    "change the declared type, or the value that it ends with",
)
INVOKE_NON_THETA_EXTENSION = error(
    "parse/invoke-non-theta-extension", "`{path}` is not a .theta file", "use `import` for a .thetalib library"
)
TOOL_ARG_TYPE_MISMATCH = error(
    "parse/tool-arg-type-mismatch",
    "`{name}` needs {expected} for `{parameter}`, but this is {actual}",
    "change the argument or the parameter's type",
)
TOOL_ARG_ARITY = error(
    "parse/tool-arg-arity",
    "the tool `{name}` takes one object, but is given {actual}",
    "write `{name}({{ field: value }})`",
)
TOOL_ARG_NOT_OBJECT_LITERAL = error(
    "parse/tool-arg-not-object-literal",
    "the argument of the tool `{name}` must be written out",
    "write `{name}({{ field: value }})`",
)
TOOL_ARG_SCHEMA_CONFLICT = error(
    "parse/tool-arg-schema-conflict",
    "`{name}` needs {expected} for `{parameter}`, but this is {actual}",
    "change the value",
)
TOOL_ARG_UNKNOWN_FIELD = warning(
    "parse/tool-arg-unknown-field", "the tool `{name}` takes no `{field}`", "it takes {fields}"
)
TOOL_ARG_MISSING_FIELD = warning(
    "parse/tool-arg-missing-field",
    "the tool `{name}` needs {fields}",
    "add it to the argument, or the call gives an `Err`",
)
WITH_CLAUSE_UNKNOWN_KEY = error(
    "parse/with-clause-unknown-key", "`{key}` is not an option here", "the options are {keys}"
)
WITH_CLAUSE_PI_TOOL = error(
    "parse/with-clause-pi-tool",
    "the tool `{name}` takes no `with` options",
    "call it from a `subagent fn`, and give that call the options",
)
WITH_CLAUSE_PROMPT_MODE_CALLEE = error(
    "parse/with-clause-prompt-mode-callee",
    "`{name}` runs in its caller's conversation, so it cannot have its own `{key}`",
    "give it `mode: subagent`",
)
WITH_CLAUSE_IN_PROCESS_CALLEE = error(
    "parse/with-clause-in-process-callee",
    "`{name}` runs as part of its caller, so it takes no `with` options",
    "they go on a query, a theta or a `subagent fn`",
)
SESSION_TOOL_IN_ISOLATED_BODY = error(
    "parse/session-tool-in-isolated-body",
    "`{name}` acts on a conversation that all items of this `par for` share",
    "call it from a `subagent fn`, or after the loop",
)
MALFORMED_TOOL_ENTRY = error(
    "load/malformed-tool-entry",
    "this is not a `tools:` entry",
    "write a tool's name or a .theta path, with `as name` after it if needed",
)
MALFORMED_TOOLS_FIELD = error(
    "load/malformed-tools-field", "`tools:` must be a list", "write `tools: read, bash`, or one `- entry` a line"
)
UNKNOWN_TOOL = error(
    "load/unknown-tool",
    "Pi has no tool `{name}`",
    "install its extension, switch it on if Pi's flags or settings leave it out, or remove it from `tools:`",
)
UNRESOLVABLE_THETA_PATH = error(
    "load/unresolvable-theta-path", "`{path}` cannot be read: {reason}", "paths start from the folder of this file"
)
PROMPT_MODE_CALLABLE = error(
    "load/prompt-mode-callable",
    "`{path}` has `mode: prompt`, so it cannot be a tool",
    "give it `mode: subagent`, or call it with `invoke`",
)
TOOL_NAME_COLLISION = error("load/tool-name-collision", "the name `{name}` is taken", "rename this entry with `as`")
INVALID_TOOL_RENAME = error(
    "load/invalid-tool-rename",
    "`{name}` cannot be called from code",
    "choose a name that starts with a lowercase letter",
)
INVALID_DERIVED_TOOL_NAME = error(
    "load/invalid-derived-tool-name",
    "this file would be called as `{name}`, which is not a name",
    "add `as some_name`, or rename the file",
)
INVALID_PI_TOOL_NAME = error("load/invalid-pi-tool-name", "`{name}` cannot be called from code", "add `as some_name`")
INVOCATION_CYCLE = error(
    "load/invocation-cycle", "these call one another without end: {cycle}", "use a loop in the caller instead"
)
INVOKE_PATH_ESCAPE = error(
    "load/invoke-path-escape",
    "`{path}` is outside the folders that thetas are loaded from",
    "move it, or add its folder to `--theta` or `thetaPaths`",
)
CALLEE_HAS_ERRORS = error("load/callee-has-errors", "`{path}` cannot run: {reason}", "mend that file first")
