"""What can only be found while running. The messages of panics are values that Theta code can read."""

from .registry import error, warning

MATCH_ERROR = error(
    "runtime/match-error", "MatchError: no arm matched {value}", "add an arm for this value, or a last arm `_ => …`"
)
INDEX_OUT_OF_BOUNDS = error(
    "runtime/index-out-of-bounds",
    "index out of bounds: {index} not in 0..{length}",
    "compare the index with `.length` first",
)
NULL_MEMBER_ACCESS = error(
    "runtime/null-member-access", "null member access: .{name}", "compare the value with `null` first"
)
NULL_INDEX_ACCESS = error(
    "runtime/null-index-access", "null index access: [{index}]", "compare the value with `null` first"
)
MISSING_OBJECT_KEY = error("runtime/missing-object-key", "missing object key: {name}", "ask with `.has(…)` first")
INVOKE_DEPTH_EXCEEDED = error(
    "runtime/invoke-depth-exceeded",
    "invoke chain depth exceeded: {depth} > {limit}",
    "use a loop instead of nested calls",
)
NON_OBJECT_RECEIVER = error("runtime/non-object-receiver", "non-object receiver: cannot read {read} on {kind}")
INTERNAL_ERROR = error("runtime/internal-error", "internal error: {reason}")
INVALID_ARGUMENT = error("runtime/invalid-argument", "{reason}")
WRONG_TYPE = error("runtime/wrong-type", "this must be {expected}, and it {found}", "give its source a type")
PAR_MAX_NON_POSITIVE = warning(
    "runtime/par-max-non-positive", "`max` is {value}, so the items run one at a time", "give a count of 1 or more"
)
PAR_MAX_NON_INTEGER = warning(
    "runtime/par-max-non-integer", "`max` is {value}, so the items run one at a time", "give a whole number"
)
LIMIT_EXCEEDED = error("runtime/limit-exceeded", "{reason}", "{advice}")
DEFER_FAILED = warning(
    "runtime/defer-failed", "this `defer` did not finish: {reason}", "do by hand what it left undone"
)
MISSING_FOLDER = error("runtime/missing-folder", "{reason}", "`cwd` starts from the caller's own folder")
SHARED_AGENT = error(
    "runtime/shared-agent",
    "the agent `{name}` is asked in one lane, and asked or forked in another",
    "give each lane a fork of its own",
)
AGENT_OUT_OF_REACH = error(
    "runtime/agent-out-of-reach",
    "the agent `{name}` belongs to another call",
    "make it where it is asked; it can be passed to a plain `fn`, and not into or out of a `subagent fn`",
)
INVALID_GRAPH = error("runtime/invalid-graph", "the tasks cannot be put in order: {problem}", "no lane has started")
