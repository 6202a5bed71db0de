"""Runs thetas over cases, and scores them. `cli/eval/` is its command, and docs/evals.md has the rules."""


class EvalError(Exception):
    """The eval cannot start or go on. The message is for the person."""
