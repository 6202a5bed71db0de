"""The rules of a turn in Pi: what a reply's calls lead to, when the turn is over, and how a broken-off one goes on.

node-shim/agent/turn.ts drives Pi's agent loop, and calls the handlers here.
"""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import msgspec

from theta_interp.budget import NOTHING, Usage
from theta_interp.effects.turns import Failure, Rounds, Turn, TurnEnding, TurnOutcome, calls_in, text_in

from ..engine.backend import Observer, Tokens
from ..rpc import RequestError
from .link import JsonObject, Link
from .protocol import TurnRequest
from .providers import forcing_options
from .tools import ToolResult

_GO_ON = "Your work on this request was interrupted. Go on from where you were.\n\n"
_RECEIVED = "Received."
_RECEIVED_AMONG_OTHERS = "Received. If another call in this reply has failed, this answer does not count: answer again."
# Some chat templates write the opening tag themselves, so the reply has only the closing one, on a line of its own.
_THOUGHTS = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)(?:\s*\n| *)|\A(?:(?!<think>).)*?^</think>\s*\n", re.S | re.M)


class PiTurn:
    def __init__(
        self,
        request: Callable[..., Awaitable[Any]],
        turn: Turn,
        observer: Observer,
        so_far: Rounds | None,
        answer_tools: Sequence[JsonObject],
    ) -> None:
        """`request` asks the shim something about the turn's conversation."""
        self._request, self._turn, self._observer, self._so_far = request, turn, observer, so_far
        self._own_answer = [turn.answer] if turn.answer else []
        self._answer_name = turn.answer["name"] if turn.answer else None
        self._shared_answers = list(answer_tools) if turn.max_rounds else []
        self._answer_names = {tool["name"] for tool in (*self._shared_answers, *self._own_answer)}
        self._reply: JsonObject = {}  # the latest with calls
        self._rounds = 0
        self._ending: TurnEnding | None = None  # if it is not the model that ends the turn
        self._failures: dict[str, Failure] = {}  # by their text

    async def take(self, link: Link) -> TurnOutcome:
        turn, observer = self._turn, self._observer
        is_plain = not (self._so_far or turn.images or turn.force)
        with link.serving(
            begin=self._begin,
            permit=self._permit,
            spent=self._spent,
            message=observer.heard,
            plan=self._plan,
            tool=self._serve,
            judge=lambda given: self._judge(given["failed"]),
        ) as prefix:
            request = TurnRequest(
                callbacks=prefix,
                prompt=self._naming_the_answer(turn.prompt) if is_plain else None,
                tools=turn.tools,
                served=turn.served,
                unhooked=_labelled(self._shared_answers or self._own_answer),
                model=turn.model,
                thinking=turn.thinking,
                isGated=observer.is_gated,
            )
            return self._outcome(await self._request("conversation.turn", **request))

    # The start

    def _naming_the_answer(self, prompt: str) -> str:
        is_unclear = self._answer_name and self._shared_answers and self._answer_name not in prompt
        return f"{prompt}\n\n{self._how_to_answer()}" if is_unclear else prompt

    def _how_to_answer(self) -> str:
        return f"Answer by calling `{self._answer_name}`." if self._answer_name else "Answer in plain text."

    async def _begin(self, given: JsonObject) -> JsonObject:
        turn, model = self._turn, given["model"]
        beginning: JsonObject = {"prompt": turn.prompt}
        if so_far := self._so_far:
            if so_far.open_calls and so_far.reply and not given["made"]:
                self._reply, open_ids = so_far.reply, {call.id for call in so_far.open_calls}
                return {
                    "calls": [call for call in calls_in(self._reply) if call["id"] in open_ids],
                    "reply": self._reply,
                }
            beginning = await self._catch_up(so_far, given["tail"], given["made"])
        beginning["prompt"] = self._naming_the_answer(beginning["prompt"])
        if turn.images and not beginning.get("isUnprompted"):
            beginning["images"] = await self._images(model)
        if turn.force:
            beginning["options"] = forcing_options(model["api"], str(self._answer_name))
        return beginning

    async def _catch_up(self, so_far: Rounds, tail: list[JsonObject], made: list[JsonObject]) -> JsonObject:
        """Says how a turn goes on that was broken off. The calls that were under way then have just been `made`.

        `tail` is the conversation from its last prompt or reply. The person's own conversation may have moved on
        since, or have Pi's word that the calls were aborted.
        """
        prompt, reply, last = self._turn.prompt, so_far.reply, tail[0] if tail else {}
        if reply is None:
            self._rounds = so_far.count
            is_as_left = last.get("role") == "user" and len(tail) == 1
            return {"prompt": prompt if is_as_left else _GO_ON + prompt, "isUnprompted": is_as_left}

        self._rounds, self._reply = so_far.count - 1, reply
        results = {result["toolCallId"]: result for result in (*so_far.results, *made)}
        present = {result["toolCallId"] for result in tail[1:]}
        is_last_reply = last.get("role") == "assistant" and last["timestamp"] == reply.get("timestamp")
        is_as_left = is_last_reply and present <= results.keys() - {result["toolCallId"] for result in made}
        in_order = [results[call["id"]] for call in calls_in(reply)]
        verdict = self._judge([result["toolName"] for result in in_order if result.get("isError")])
        if is_as_left:
            missing = [result for result in in_order if result["toolCallId"] not in present]
            await self._request("conversation.append", messages=missing)
        else:  # a call can have only one result in a conversation, so the prompt brings the true ones
            prompt = _GO_ON + "".join(map(_describe_late_result, in_order if made else ())) + prompt
        return {"prompt": prompt, "isUnprompted": is_as_left, "verdict": verdict}

    async def _images(self, model: JsonObject) -> list[JsonObject]:
        """Reads the turn's images with Pi's `read`, so that its guards bind them and it makes them fit."""
        if "image" not in model["input"]:
            name = f"{model['provider']}/{model['id']}"
            raise self._image_error(f"the model {name} cannot see images; choose another with `model`")
        images = []
        for path in self._turn.images:
            read = await self._request("gate.call", name="read", args={"path": path}, reach=[])
            image = next((part for part in read["content"] if part["type"] == "image"), None)
            if image is None:
                reason = (
                    text_in(read) if read["isError"] else "it is not a PNG, JPEG, GIF or WebP file that Pi can take"
                )
                raise self._image_error(f"the image {path} cannot be used: {reason}")
            images.append(image)
        return images

    def _image_error(self, message: str) -> RequestError:
        self._failures[message] = Failure(kind="image", message=message)
        return RequestError(message)

    # Requests

    async def _permit(self, given: JsonObject) -> bool:
        is_permitted = await self._observer.permit(given["model"])
        if not is_permitted:
            self._ending = "refused"
        return is_permitted

    def _spent(self, given: JsonObject) -> bool:
        """Says whether Pi's own retries are worth the wait, if the request has failed."""
        failure = None
        if facts := given.get("error"):
            failure = self._failures[facts["text"]] = _classified(facts, self._turn.force)
        self._observer.spent(usage_of(given["usage"]), given.get("model"), failure, _tokens_of(given["usage"]))
        return failure is None or failure.kind not in ("too_large", "account", "image")

    # Rounds

    def _plan(self, reply: JsonObject) -> JsonObject:
        """Settles a reply's calls of answer tools. If it has no others, the round needs no second question."""
        self._reply = reply
        self._observer.heard(reply)
        calls = calls_in(reply)
        results = {call["id"]: self._acknowledge(call) for call in calls if call["name"] in self._answer_names}
        is_only_answers = all(call["name"] == self._answer_name for call in calls)
        return {"results": results, "verdict": self._judge([]) if is_only_answers else None}

    def _acknowledge(self, call: JsonObject) -> JsonObject:
        if call["name"] != self._answer_name:
            return ToolResult.of(
                f"That tool is for another request. {self._how_to_answer()}", {}, is_error=True
            ).to_json()
        is_alone = all(other["name"] == call["name"] for other in calls_in(self._reply))
        return ToolResult.of(_RECEIVED if is_alone else _RECEIVED_AMONG_OTHERS, {}).to_json()

    async def _serve(self, given: JsonObject) -> JsonObject:
        for call in calls_in(self._reply):
            if call["id"] == given["id"] and call["name"] in self._answer_names:
                return self._acknowledge(call)
        text, is_error = await self._observer.serve(given["id"])
        return ToolResult.of(text, is_error=is_error).to_json()

    def _judge(self, failed: list[str]) -> JsonObject:
        """Says what follows the latest reply. `failed` has the tools whose calls in it have failed."""
        called = {call["name"] for call in calls_in(self._reply)}
        if not called or (self._answer_name in called and set(failed) <= {self._answer_name}):
            return {"step": "done"}
        self._rounds += 1
        if self._rounds >= self._turn.max_rounds:
            self._ending = "exhausted"
            return {"step": "stop"}
        # A model that mixes the answer tools up once may do so in every round, which costs more than a cold cache.
        is_mixed_up = called & self._answer_names - {self._answer_name}
        return {"step": "more", "unhooked": _labelled(self._own_answer) if is_mixed_up else None}

    # The end

    def _outcome(self, ended: JsonObject) -> TurnOutcome:
        reply, error = ended.get("reply") or self._reply, ended["error"]
        calls, stop = calls_in(reply), reply.get("stopReason")
        answers = [call["arguments"] for call in calls if call["name"] == self._answer_name]
        ending: TurnEnding = "error"
        failure = None
        if ended["isDecided"]:
            ending = self._ending or ("answer" if answers else "text")
        elif stop in ("aborted", "length") and not error:
            ending = "aborted" if stop == "aborted" else "length"
        else:  # Pi refuses some requests without sending them, as when it has no key
            text = error or reply.get("errorMessage", "")
            failure = self._failures.get(text) or _classified({"text": text}, False)
            ending = "overflow" if failure.kind == "overflow" else "error"
        return TurnOutcome(
            ending=ending,
            text=without_thoughts(text_in(reply)),
            answer=answers[0] if answers else None,
            more_answers=answers[1:],
            last_tool=calls[-1]["name"] if ending == "exhausted" else None,
            error=error or reply.get("errorMessage") or None,
            api=reply.get("api") or ended["api"],
            failure=failure,
        )


def without_thoughts(text: str) -> str:
    """A reply without the reasoning that some servers leave at its start, in a `<think>` block."""
    return _THOUGHTS.sub("", text) if "think>" in text else text


def usage_of(given: JsonObject | None) -> Usage:
    """The totals of Pi's `Usage`, which a tool may fill in as it likes."""
    if not given:
        return NOTHING
    cost = _amount(given.get("cost") or {}, "total")
    return Usage(0, int(_amount(given, "totalTokens")), cost, int(_amount(given, "cacheRead")))


def _tokens_of(usage: JsonObject) -> Tokens:
    return Tokens(*(int(_amount(usage, key)) for key in ("input", "output", "cacheRead", "cacheWrite")))


def _amount(amounts: JsonObject, key: str) -> float:
    amount = amounts.get(key)
    return max(0.0, float(amount)) if isinstance(amount, int | float) else 0.0


def _classified(facts: JsonObject, is_forced: bool) -> Failure:
    from .failures import ErrorFacts, classify  # its patterns take a while to compile

    return classify(msgspec.convert(facts, ErrorFacts), is_forced)


def _labelled(answer_tools: Sequence[JsonObject]) -> list[JsonObject]:
    return [tool | {"label": "answer"} for tool in answer_tools]


def _describe_late_result(result: JsonObject) -> str:
    ending = "failed" if result.get("isError") else "finished"
    return f"Your call of `{result['toolName']}` has since {ending}:\n{text_in(result)}\n\n"
