"""Answer a run's open question, from any folder.

In a run that is under way, that lane goes on at once. Any other run is resumed, as by `theta resume`."""

from __future__ import annotations

import argparse
import re
from pathlib import Path

from theta_interp.journal.reading import Journal, open_questions, read
from theta_interp.report import one_line

from ..messages import ResumeRequest
from ..orders import NotRunningError, OrderError, give
from .failure import CommandError
from .journals import comes_true, folder_of, opened_store
from .resume import add_answer_options, answer_in
from .running import add_options, carry_out

_PLACE = re.compile(r"\d+(/\d+)*")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] ID [PLACE] TEXT"
    parser.add_argument("id", metavar="ID", help="or its start")
    help_ = "the question's place, which `theta runs` shows and a lone question does not need; then the answer"
    parser.add_argument("words", metavar="[PLACE] TEXT", nargs="*", help=help_)
    add_answer_options(parser)
    add_options(parser)


def run(arguments: argparse.Namespace) -> int:
    words = list(arguments.words)
    has_place = words and _PLACE.fullmatch(words[0]) and (len(words) > 1 or arguments.stdin)
    given = words.pop(0) if has_place else None
    answer = answer_in(words, arguments)
    with opened_store() as store, read(path := store.find(arguments.id)) as journal:
        place = _question_at(journal, given)
        if answer is None or (answer == place and "/" in place):
            raise CommandError(f"the answer is missing: theta answer {journal.id} {place} TEXT")
        if _has_taken(path, journal, place, answer):
            is_json = arguments.format == "json"
            print(f'{{"id": "{journal.id}", "state": "running"}}' if is_json else f"Run {journal.id} has your answer.")
            return 0
    request = ResumeRequest(id=journal.id, answer=answer, answer_place=place, redo=arguments.redo)
    request.model = arguments.model
    request.waits_for_lock = True  # a run keeps its lock while it sends its last notice
    return carry_out(request, arguments, folder_of(journal.id))


def _question_at(journal: Journal, given: str | None) -> str:
    """The place of the one open question that is at `given`, or in the lane there."""
    questions = open_questions(journal)
    meant = [each for each in questions if given is None or f"{each.place}/".startswith(f"{given}/")]
    if len(meant) == 1:
        return meant[0].place
    if not questions:
        raise CommandError(f"run {journal.id} has no open question; its state is `{journal.state}`")
    if meant:
        problem = f"run {journal.id} has {len(meant)} open questions; name one: theta answer {journal.id} PLACE TEXT"
    else:
        problem = f"run {journal.id} has no open question at {given}; if that begins the answer, quote the whole answer"
    lines = [f"  {each.place}  {one_line(each.request.question, 100)}" for each in meant or questions]
    raise CommandError("\n".join([problem, *lines]))


def _has_taken(path: Path, journal: Journal, place: str, answer: str) -> bool:
    """Whether a run that is under way has taken the answer. It may be suspended just now, and then has not."""
    if journal.state != "running":
        return False
    try:
        give(path, "answer", place, answer)
    except OrderError as error:
        if isinstance(error, NotRunningError) and comes_true(journal, lambda: journal.state != "running"):
            return False
        raise CommandError(error) from None
    return True
