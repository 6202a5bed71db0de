"""`/loop`: its forms, and its menu."""

from __future__ import annotations

import re

from theta_bridge.pi import PiError

from .dispatcher import command_in
from .loop_tools import line_of
from .schedule import ScheduleError, parse_schedule
from .scheduler import MAX_LOOPS, Refusal
from .service import Service
from .times import DURATION, iso
from .triggers import Trigger, TriggerError, parse_trigger
from .words import cut

_EXPIRY = re.compile(r"--expires-in(?:=|\s+|$)(\S*)\s*")
_EVENT = re.compile(r"(event|when)\s+(\S+)\s*(.*)", re.IGNORECASE | re.DOTALL)
_SCHEDULE = re.compile(rf"((?:[0-9*/,-]+\s+){{4}}[0-9*/,-]+(?!\S)|{DURATION}\b)[,:]?\s*(.*)", re.DOTALL)
# "when the build ends, …" and "when tests pass …" are goals. "when deployed run the checks" names an event.
_PROSE = re.compile(
    r"(the|an?|this|that|these|those|my|our|your|its?|i|we|you|they|there|all|any\w*|every\w*|some\w*|each|both|no)\s"
    r"|\S+\s+(is|are|has|have|gets?|go(es)?|ends?|pass(es)?|fails?|finish(es)?|completes?|succeeds?|changes?)\s"
    r"|[^.:;!?]*,",
    re.IGNORECASE,
)


def read_form(text: str) -> tuple[Trigger, str]:
    """The trigger and the prompt, which may be missing."""
    if found := _EVENT.fullmatch(text):
        word, source, prompt = found.groups()
        if word.lower() == "event" or re.search(r"\w[:_]\w", source) or not _PROSE.match(f"{source} {prompt} "):
            return Trigger(source=source.rstrip(",")), prompt
    elif found := _SCHEDULE.fullmatch(text):
        return Trigger(parse_schedule(found[1])), found[2]
    return Trigger(), text


async def run(service: Service, text: str) -> None:
    text, expires_in = text.strip(), None
    if found := _EXPIRY.match(text):
        text, expires_in = text[found.end() :], found[1] or " "
    try:
        if text:
            await _create(service, *read_form(text), expires_in)
        elif service.pi.session.has_ui:
            await _menu(service, expires_in)
        else:
            raise PiError("The menu of /loop needs a UI. Give a trigger and a prompt, as in /loop 5m check the build.")
    except (ScheduleError, TriggerError, Refusal) as error:
        raise PiError(str(error)) from None


async def _create(service: Service, trigger: Trigger, prompt: str, expires_in: str | None) -> None:
    ui = service.pi.ui
    if not prompt:
        ui.notify(f"The loop ({trigger.brief}) needs a prompt, as in /loop 5m check the build.", "warning")
        return
    if command := command_in(prompt):
        service.pi.commands.note_typed(*command)
    loop = await service.scheduler.create(trigger, prompt, lifetime=service.lifetime(expires_in))
    await service.sources.start_listening(loop)
    lines = [f"Loop #{loop.id} created: {cut(prompt)}", f"({trigger.brief}), expires at {iso(loop.expires_at)}"]
    ui.notify("\n".join([" ".join(lines), *service.remarks(loop)]))
    if not service.pi.session.has_ui:
        await service.dispatcher.deliver_all()


async def _menu(service: Service, expires_in: str | None) -> None:
    ui, scheduler = service.pi.ui, service.scheduler
    questions = {
        "Create scheduled loop": ("cron", "Interval or cron expression", "5m"),
        "Create event-triggered loop": ("event", "Event source", "tool_execution_end"),
    }
    choice = await ui.select("Loops", [*questions, "View loops", "Settings"])
    await scheduler.refresh()
    if choice in questions:
        kind, title, example = questions[choice]
        prompt = (await ui.input("Prompt: what should the agent do at each wake?") or "").strip()
        answer = prompt and await ui.input(f"{title}, such as {example}", example)
        if answer:
            await _create(service, parse_trigger(answer, kind), prompt, expires_in)
    elif choice == "View loops":
        await _view(service)
    elif choice == "Settings":
        ui.notify(f"{len(scheduler.active)}/{len(scheduler.loops)} loops active (at most {MAX_LOOPS}).")


async def _view(service: Service) -> None:
    ui, scheduler = service.pi.ui, service.scheduler
    choices = {line_of(loop, scheduler): loop for loop in scheduler.loops.values()}
    if not choices:
        ui.notify("No loops configured. Try /loop 5m check the build.")
        return
    picked = await ui.select("Pick a loop", list(choices))
    if picked not in choices:
        return
    loop = choices[picked]
    toggle = {"Resume": scheduler.resume} if loop.pause else {"Pause": scheduler.pause}
    actions = toggle | {"Delete": scheduler.delete}
    action = await ui.select(f"Loop #{loop.id}: {cut(loop.prompt)}", list(actions))
    if action in actions:
        await actions[action](loop.id)
        ui.notify(f"Loop #{loop.id} {action.lower()}d")
