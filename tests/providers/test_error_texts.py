"""What is read from the text of a provider's error, in the wordings that Pi gives it."""

import pytest

from theta_interp.run.turns import _token_counts, http_status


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
def test_the_status(text, status):
    assert http_status(text) == status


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
def test_the_token_counts(text):
    assert _token_counts(text) == (9000, 8192)


@pytest.mark.parametrize(
    "text",
    [
        "OpenAI API error (400): Your input exceeds the context window of this model",
        "400: Range of input length should be [1, 98304]",
        "413 Request exceeds the maximum size",
    ],
)
def test_counts_that_are_not_given_are_not_guessed(text):
    assert _token_counts(text) == (None, None)
