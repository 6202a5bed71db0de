"""Loops, `match`, `return` and `?`."""

from .registry import error, warning

NON_ARRAY_ITERAND = error(
    "parse/non-array-iterand",
    "`for` needs an array, but this is {actual}",
    "`range(0, n)`, `.split(…)` and `.keys()` give arrays",
)
BREAK_OUTSIDE_LOOP = error(
    "parse/break-outside-loop", "`break` is not inside a loop", "use `return` to leave a function"
)
CONTINUE_OUTSIDE_LOOP = error(
    "parse/continue-outside-loop", "`continue` is not inside a loop", "use `return` to leave a function"
)
BREAK_WITH_VALUE = error(
    "parse/break-with-value", "`break` takes no value", "assign the value to a `let mut` before breaking"
)
PAR_QUERY_IN_BODY = error(
    "parse/par-query-in-body",
    "the items of a `par for` cannot share one conversation",
    "ask an agent of the lane's own, as in `agent {{}}@`…``, or a fork of one, or call a `subagent fn`",
)
PAR_SHARED_AGENT = error(
    "parse/par-shared-agent",
    "`{name}` is shared by all lanes of this loop, so none may ask it",
    "ask a fork of it, `{name}.fork()`, or make the agent in the lane",
)
MERGE_IN_RACE = error(
    "parse/merge-in-race",
    "a lane of a race cannot `merge`, since a loser's work would land too",
    "test the work in the lane, make its tree the lane's value, and merge that after the race",
)
NOT_AN_AGENT = error(
    "parse/not-an-agent", "only an agent can stand before `@`, and this is {actual}", "make one with `agent {{ … }}`"
)
AGENT_AS_DATA = error(
    "parse/agent-as-data", "an agent cannot be {what}", "ask it, and use its answer; a plain `fn` can take an agent"
)
PAR_SHARED_MUTATION = error(
    "parse/par-shared-mutation",
    "`{name}` is shared by all items of this `par for`, so none may assign to it",
    "end the body with a value, and combine the results afterwards",
)
PAR_BREAK_CONTINUE = error(
    "parse/par-break-continue",
    "`{keyword}` has no meaning in a `par for`, whose items run at once",
    "choose the item's value with `match` or `? :`",
)
PAR_RETURN_IN_BODY = error(
    "parse/par-return-in-body",
    "`return` cannot leave a `par for`",
    "end the body with the item's value; `race for` gives that of the first lane that succeeds",
)
NON_INTEGER_MAX = error(
    "parse/non-integer-max", "`max` needs an integer, but this is {actual}", "write a count, as in `max 8`"
)
CAPITALISED_PATTERN_HEAD = error(
    "parse/capitalised-pattern-head",
    "`{name}` is not a pattern",
    "use a lowercase name to bind a value, or `Schema {{ … }}` to match fields",
)
BARE_RETURN_IN_NON_VOID = error(
    "parse/bare-return-in-non-void",
    "this `return` gives no value",
    "write `return null`, or declare the function `: void`",
)
UNREACHABLE_CODE = warning(
    "parse/unreachable-code",
    "this can never run, because of the `return` before it",
    "remove it, or make the `return` conditional",
)
QUESTION_ON_NON_RESULT = error(
    "parse/question-on-non-result", "`?` needs a Result, but this is {actual}", "remove the `?`"
)
NON_EXHAUSTIVE_MATCH = warning(
    "parse/non-exhaustive-match",
    "this `match` has no arm for {missing}",
    "add the arm, or a last arm `_ => …`; a value that no arm matches stops the run",
)
UNREACHABLE_ARM = warning("parse/unreachable-arm", "this pattern can never match {actual}", "{advice}")
MISPLACED_LAMBDA = error("parse/misplaced-lambda", "{problem}", "{advice}")
JUMP_OUT_OF_BODY = error("parse/jump-out-of-body", "`{keyword}` cannot leave {body}", "{advice}")
JUMP_IN_CONDITION = warning(
    "parse/jump-in-condition",
    "this `{keyword}` belongs to the loop whose condition it is in",
    "move it into the body of the loop that you mean",
)
IF_VALUE_DROPPED = warning(
    "parse/if-value-dropped",
    "the values of this `if` are dropped, and the result is `null`",
    "declare the function's type, or put the `if` in parentheses",
)
BLOCK_NOT_OBJECT = warning(
    "parse/block-not-object",
    "`{{ {name} }}` is a block here, and gives the value of `{name}`",
    "write `{{ {name}: {name} }}` for an object",
)
MAY_BE_NULL = warning(
    "parse/may-be-null",
    "`{name}` gives `null` when it finds nothing, and the run then ends here",
    "supply a value with `??`, or keep the result and compare it with `null`",
)
IF_VALUE_WITHOUT_ELSE = error(
    "parse/if-value-without-else", "this `if` is used as a value, but has no `else`", "add `else {{ null }}`"
)
LANES_UNCHECKED = warning(
    "parse/lanes-unchecked",
    "the lanes of this `par for` can fail, and nothing looks at their results",
    "write `for result in par for … {{ … }} {{ result? }}`, or `let _ = …` to go on",
)
