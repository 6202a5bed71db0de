"""What is read from the text of a provider's error, in the wordings that Pi gives it."""

import time
from email.utils import formatdate

import pytest


@pytest.fixture
def classify(shim):
    def classify(text, diagnostics=(), **observed):
        reply = {"role": "assistant", "stopReason": "error", "errorMessage": text, "diagnostics": diagnostics}
        return shim("classify", reply, observed)

    return classify


def counts(failure):
    assert failure["kind"] == "overflow"
    return failure["tokensUsed"], failure["tokensLimit"]


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ('529 {"type":"error","error":{"type":"overloaded_error"}}', 529),
        ('429: {"message":"Slow down"}', 429),
        ("OpenAI API error (503): 503 no body", 503),
        ('github-copilot API error (403): {"message":"No"}', 403),
        ("Throttling error: 429: Too many", 429),
        ('{"error":{"code":400,"status":"INVALID_ARGUMENT"}}', 400),
        (r'{"error":{"message":"{\n \"error\": {\n \"code\": 429}}","code":429}}', 429),
        ('{"type":"error","error":{"type":"overloaded_error"},"request_id":"req_500"}', None),
        ("Connection error.: connect ECONNREFUSED 127.0.0.1:443", None),
        ("getaddrinfo ENOTFOUND proxy:443", None),
        ("Google stream ended without a finish reason after receiving 500 chunks", None),
    ],
)
def test_the_status(classify, text, status):
    assert classify(text)["status"] == status


@pytest.mark.parametrize(
    "text",
    [
        '400 {"error":{"message":"prompt is too long: 9000 tokens > 8192 maximum"},"request_id":"req_0117"}',
        "400: This model's maximum prompt length is 8192 but the request contains 9000 tokens",
        "400 The input (9,000 tokens) is longer than gpt-4.1-2025's context length (8,192 tokens).",
        '400: {"code":400,"message":"request (9000 tokens) exceeds the available context size (8192 tokens)",'
        '"n_prompt_tokens":9000,"n_ctx":8192}',
        "github-copilot API error (400): prompt token count of 9000 exceeds the limit of 8192",
    ],
)
def test_the_token_counts(classify, text):
    assert counts(classify(text)) == (9000, 8192)


@pytest.mark.parametrize(
    "text",
    [
        "OpenAI API error (400): Your input exceeds the context window of this model",
        "400: Range of input length should be [1, 98304]",
        "413 Request exceeds the maximum size",
    ],
)
def test_counts_that_are_not_given_are_not_guessed(classify, text):
    assert counts(classify(text)) == (None, None)


GOOGLE_QUOTA = (
    r'{"error":{"message":"{\"code\": 429, \"message\": \"Check your plan and billing details.\", '
    r'\"quotaId\": \"GenerateRequests%sPerProject\", \"retryDelay\": \"34s\"}"}}'
)


@pytest.mark.parametrize(
    ("text", "kind", "wait"),
    [
        ("429: Rate limit reached. Please try again in 1m2.5s. Need 20 more?", "rate_limit", 62.5),
        ("429: Limit on tokens per minute. Try again in 250ms, or see settings/billing", "rate_limit", 0.25),
        ("429: Please retry after 20 seconds.", "rate_limit", 20),
        ("Server requested 120s retry delay (max: 60s). Too many requests", "rate_limit", 120),
        ("Throttling error: Too many tokens, please wait before trying again.", "rate_limit", None),
        ("You have hit your ChatGPT usage limit.", "rate_limit", None),
        (GOOGLE_QUOTA % "PerMinute", "rate_limit", 34),
        (GOOGLE_QUOTA % "PerDay", "usage_limit", 34),
        ("You have hit your ChatGPT usage limit (plus plan). Try again in ~12 min.", "usage_limit", 720),
        ("Codex error: The usage limit has been reached", "usage_limit", None),
        ('429: {"code":"insufficient_quota"}', "usage_limit", None),
        ("429 Monthly Google AI Ultra allowance reached (resets in 2d 3h).", "usage_limit", 183600),
        ("400 Your credit balance is too low. Go to Plans & Billing.", "usage_limit", None),
        ("402: Insufficient credits", "usage_limit", None),
        ("503: The billing service is down. Try again in 2 hours", "outage", 7200),
        ('{"type":"error","error":{"type":"overloaded_error"}}', "outage", None),
        ("Connection error.: connect ECONNREFUSED 127.0.0.1:443", "outage", None),
        ("400: gemma:2b does not support tools", "tools_unsupported", None),
        ("404: No endpoints found that support tool use.", "tools_unsupported", None),
        ("Validation error: This model doesn't support tool use in streaming mode.", "tools_unsupported", None),
        ("400: `tool calling` is not supported with this model", "tools_unsupported", None),
        ("500: tools param requires --jinja flag", "tools_unsupported", None),
        ("Validation error: This model doesn't support the toolConfig.toolChoice.any", "forced_tool_refused", None),
        ("400: deepseek-reasoner does not support this tool_choice", "forced_tool_refused", None),
        ("500: Invalid tool_choice: required", "forced_tool_refused", None),
        ("422: Not that way", "forced_tool_refused", None),
        ("401: Bad key. Try again in 3 different ways", "other", None),
        ("403: The request timed out of favour", "other", None),
        ("Provider stopped with: content_filtered", "other", None),
    ],
)
def test_the_kind_and_the_wait(classify, text, kind, wait):
    failure = classify(text)
    assert (failure["kind"], failure["retryAfterSeconds"]) == (kind, wait)
    assert failure["retryable"] == (kind in ("rate_limit", "outage"))


def test_what_is_known_beside_the_text(classify):
    noted = [{"type": "bedrock_response_failure", "details": {"status": 403}}]
    assert classify("AccessDeniedException: No.", noted)["status"] == 403
    assert classify("No.", status=503)["kind"] == "outage"
    assert classify("terminated", status=200)["status"] is None
    assert classify("400: No.", isForced=False)["kind"] == "other"


def test_the_wait_in_a_header(classify):
    def wait(headers):
        return classify("429: Slow down", headers=headers)["retryAfterSeconds"]

    assert wait({"retry-after": "90"}) == 90
    assert wait({"retry-after": "2", "retry-after-ms": "1500"}) == 1.5
    assert wait({"retry-after": formatdate(time.time() + 7200, usegmt=True)}) == pytest.approx(7200, abs=120)
    assert wait({"retry-after": "soon"}) is None
