"""Puts a run's question to the client's user, as an elicitation."""

from __future__ import annotations

from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError

from .runs import Question


def can_ask(context: ServerRequestContext[Any]) -> bool:
    capabilities = context.session.client_capabilities
    elicitation = capabilities.elicitation if capabilities else None
    return elicitation is not None and (elicitation.form is not None or elicitation.url is None)


def form_for(question: Question) -> types.ElicitRequestFormParams:
    field = {"type": "string", "title": "Answer", **({"enum": question.choices} if question.choices else {})}
    schema = {"type": "object", "properties": {"answer": field}, "required": ["answer"]}
    return types.ElicitRequestFormParams(message=question.question, requested_schema=schema)


async def ask(context: ServerRequestContext[Any], question: Question) -> str | None:
    form = form_for(question)
    try:
        return answer_in(await context.session.elicit_form(form.message, form.requested_schema, context.request_id))
    except MCPError:
        return None


def answer_in(response: types.ElicitResult) -> str | None:
    answer = (response.content or {}).get("answer")
    return answer if response.action == "accept" and isinstance(answer, str) else None
