"""The settings at the top of a theta."""

from .registry import error, warning

MALFORMED_FRONTMATTER_YAML = error(
    "load/malformed-frontmatter-yaml", "the frontmatter cannot be read: {reason}", "{advice}"
)
MISSING_MODE = error(
    "load/missing-mode",
    "this theta does not say where it runs",
    "start the file with `---`, then `mode: prompt` or `mode: subagent`, then `---`",
)
UNKNOWN_MODE_VALUE = error("load/unknown-mode-value", "`{value}` is not a mode", "write {choices}")
UNKNOWN_METHODOLOGY_VALUE = error(
    "load/unknown-methodology-value", "`{value}` is not a way to repair an answer", "write {choices}"
)
UNKNOWN_BIND_CONTEXT_VALUE = error(
    "load/unknown-bind-context-value", "`{value}` is not a `bind_context`", "write {choices}"
)
UNKNOWN_THINKING_VALUE = error("load/unknown-thinking-value", "`{value}` is not a thinking level", "write {choices}")
UNKNOWN_BIND_ECHO_VALUE = error(
    "load/unknown-bind-echo-value", "`bind_echo` cannot be `{value}`", "write `true` or `false`"
)
UNKNOWN_FRONTMATTER_FIELD = warning(
    "load/unknown-frontmatter-field", "`{name}` is not a setting, and is ignored", "remove it"
)
DEFERRED_FRONTMATTER_FIELD = warning(
    "load/deferred-frontmatter-field", "`{name}` is kept for a later version of Theta, and is ignored", "remove it"
)
TIMEOUT_FIELD_REJECTED = error(
    "parse/timeout-field-rejected",
    "a theta has no `timeout` setting",
    "write `budget: {{ seconds: … }}`, or `with {{ timeout: … }}` after a call",
)
FRONTMATTER_VALUE_OUT_OF_RANGE = error(
    "load/frontmatter-value-out-of-range", "`{name}` cannot be `{value}`", "it must be {expected}"
)
MALFORMED_TOOL_LOOP_FIELD = error(
    "load/malformed-tool-loop-field", "`tool_loop` must hold settings", "write `tool_loop: {{ max_rounds: 25 }}`"
)
MALFORMED_RESPOND_REPAIR_FIELD = error(
    "load/malformed-respond-repair-field",
    "`respond_repair` must hold settings",
    "write `respond_repair: {{ attempts: 3 }}`",
)
MALFORMED_BUDGET_FIELD = error(
    "load/malformed-budget-field",
    "`budget` must hold settings",
    "write `budget: {{ requests: 100 }}`; the others are `tokens`, `cost` and `seconds`",
)
MALFORMED_SYSTEM_FIELD = error(
    "load/malformed-system-field",
    "`system` must be text",
    "put it in quotes, or write `system: |` with the text indented below",
)
MODEL_UNRESOLVED = error(
    "load/model-unresolved",
    "`{value}` does not name exactly one available model",
    "write `provider/model`; `pi --list-models` shows the choices",
)
BINDER_MODEL_UNRESOLVED = error(
    "load/binder-model-unresolved",
    "the binder model `{value}` does not name exactly one available model",
    "write `provider/model`; `pi --list-models` shows the choices",
)
ARGUMENT_HINT_NOT_DISPLAYED = warning(
    "load/argument-hint-not-displayed",
    "this theta has a hint for its arguments, but no description",
    "add `description:` to say what the command does",
)
BIND_ECHO_WITHOUT_PARAMS = warning(
    "load/bind-echo-without-params", "there are no parameters to echo", "remove `bind_echo`"
)
BIND_ECHO_ON_BYPASS = warning(
    "parse/bind-echo-on-bypass",
    "a lone string parameter takes the text as typed, and is not echoed",
    "remove `bind_echo`",
)
BIND_CONTEXT_SESSION_ON_SUBAGENT = warning(
    "parse/bind-context-session-on-subagent",
    "a subagent does not see the session, and neither does its binder",
    "remove `bind_context`",
)
PARAMS_NULL = error(
    "load/params-null", "`params` must list names and their types", "remove it, or write `params: {{}}`"
)
PARAMS_KEY_NOT_IDENTIFIER = error(
    "parse/params-key-not-identifier",
    "`{name}` cannot be a parameter's name",
    "names have letters, digits and `_` only",
)
PARAMS_TYPE_NOT_EXPRESSION = error(
    "load/params-type-not-expression",
    "the type of `{name}` cannot be read",
    'types look like `string`, `array<Name>` or `\'"a" | "b"\'`, quoted where YAML needs it',
)
DEFAULT_NOT_LITERAL = error(
    "parse/default-not-literal", "a default must be a plain value", "write a literal, and compute in the body"
)
DEFAULT_WITHOUT_LITERAL = error(
    "parse/default-without-literal", "`{name}` has `=` but no default", "add the value, or remove the `=`"
)
PARAMS_DEFAULT_TYPE_MISMATCH = error(
    "parse/params-default-type-mismatch",
    "`{name}` is declared as {expected}, but its default is {actual}",
    "change the default or the type",
)
NON_TRAILING_DEFAULT = error(
    "parse/non-trailing-default",
    "`{name}` has no default, but follows a parameter that has one",
    "list parameters with defaults last",
)
SYSTEM_ON_PROMPT_MODE = error(
    "parse/system-on-prompt-mode",
    "a prompt-mode theta shares the user's conversation, so it cannot set `system`",
    "write `mode: subagent`, or use a `subagent fn`",
)
SYSTEM_INTERP_NOT_PATH = error(
    "parse/system-interp-not-path",
    "`system` can only insert a parameter or one of its fields",
    "write `${{name}}` or `${{name.field}}`",
)
SYSTEM_INTERP_UNKNOWN_PARAM = error(
    "parse/system-interp-unknown-param",
    "`{name}` is not a parameter",
    "declare it under `params:`, or write `\\${{` for plain text",
)
SYSTEM_INTERP_BAD_FIELD = error(
    "parse/system-interp-bad-field", "`{path}` has no field `{name}`", "only the fields of a schema can be inserted"
)
SYSTEM_INTERP_UNTERMINATED = error(
    "parse/system-interp-unterminated", "this `${{` is never closed", "add `}}`, or write `\\${{` for plain text"
)
TEXT_ABOVE_FRONTMATTER = warning(
    "load/text-above-frontmatter",
    "this stands above the frontmatter, and is ignored",
    "move it below the second `---`; pi-theta needs the file to start with the first",
)
ODD_SPACE_IN_FRONTMATTER = warning(
    "load/odd-space-in-frontmatter",
    "this line has a no-break space, or the like, which is read as a plain one",
    "replace it with a plain space",
)
NAME_AS_SETTING = warning(
    "parse/name-as-setting",
    "a setting is plain text, so this is the word `{name}` and not its value",
    "{advice}",
)
