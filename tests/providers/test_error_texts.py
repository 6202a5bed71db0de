"""What is read from the text of a provider's error, in the wordings that Pi gives it."""

import time
from email.utils import formatdate

import pytest

from theta_bridge.pi import failures
from theta_bridge.pi.turns import without_thoughts


def classify(text, is_forced=False, **facts):
    return failures.classify(failures.ErrorFacts(text, **facts), is_forced)


def counts(failure):
    assert failure.kind == "overflow"
    return failure.tokens_used, failure.tokens_limit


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
    assert classify(text).status == status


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
    assert counts(classify(text, is_overflow=True)) == (9000, 8192)


@pytest.mark.parametrize(
    "text",
    [
        "OpenAI API error (400): Your input exceeds the context window of this model",
        "400: Range of input length should be [1, 98304]",
        "413 Request exceeds the maximum size",
    ],
)
def test_counts_that_are_not_given_are_not_guessed(text):
    assert counts(classify(text, is_overflow=True)) == (None, None)


GOOGLE_QUOTA = (
    r'{"error":{"message":"{\"code\": 429, \"message\": \"Check your plan and billing details.\", '
    r'\"quotaId\": \"GenerateRequests%sPerProject\", \"retryDelay\": \"34s\"}"}}'
)


KINDS = {
    "rate_limit": [
        "429: No.",
        "429 Rate limit exceeded. Need more credits? Upgrade your plan.",
        "400 Too many requests, please slow down",
        "429: Rate limit reached on tokens per min (TPM): Limit 30000, Used 29000, Requested 2000. Try again in 2s.",
        "429 Rate limit reached on requests per min (RPM): Limit 3. Add a payment method, or buy more credits.",
        "429: Limit on tokens per minute. Try again in 250ms, or see https://example.com/settings/billing",
        "429 This request would exceed your organization's rate limit of 30,000 input tokens per minute. Reduce the "
        "prompt length, or try again later.",
        "429 Too many concurrent requests for your plan",
        "429 Requests have exceeded the token rate limit of your pricing tier. Go here to increase the default quota.",
        '{"error":{"code":429,"message":"Exhausted (e.g. check quota).","status":"RESOURCE_EXHAUSTED"}}',
        "Throttling error: Too many tokens, please wait before trying again.",
        "You have hit your ChatGPT usage limit.",
        GOOGLE_QUOTA % "PerMinute",
    ],
    "usage_limit": [
        "400 You're out of extra usage. Add more at claude.ai/settings/usage and keep going.",
        "400 You have reached your specified workspace API usage limits.",
        '429 {"error":{"type":"rate_limit_error","details":{"error_code":"enforced_spend_limit_reached"}}}',
        '429: {"type":"insufficient_quota","code":"project_spend_limit_exceeded"}',
        "403: Key limit exceeded (daily limit). Manage it using https://example.com/settings/keys",
        "403 You've reached your usage limit for this billing cycle. Purchase extra usage or upgrade your plan.",
        "429 Rate limit exceeded: free-models-per-day. Add 10 credits to unlock 1000 free model requests per day",
        "429 Rate limit reached for model other on requests per day (RPD). Please try again in 2h.",
        "429 Monthly Google AI Ultra allowance reached (resets in 2d 3h).",
        "400 Budget has been exceeded! Current cost: 10.2, Max budget: 10.0",
        "402 You have no credits left today. They reset at midnight.",
        "429 You've hit your weekly limit",
        "403 Workspace monthly budget of $50 exceeded",
        "400 You've used all of your included usage for this period.",
        "Throttling error: Too many tokens per day, please wait before trying again.",
        "You have hit your ChatGPT usage limit (plus plan). Try again in ~12 min.",
        "Codex error: The usage limit has been reached",
        GOOGLE_QUOTA % "PerDay",
    ],
    "outage": [
        "503: The billing service is down. Try again in 2 hours",
        "408 Request Timeout",
        "409: Another request is using this resource",
        "529 Overloaded",
        "498 Flex tier capacity exceeded",
        "503 The model is not available in your region right now",
    ],
    "too_large": [
        "429 Request too large for main on tokens per min (TPM): Limit 30000, Requested 41000.",
        "429 This request requires 50000 tokens, which exceeds your limit of 30000 tokens per minute.",
        "429 Tokens per day: Limit 100,000, Requested 120,000",
        '429 {"error":{"type":"rate_limit_error","message":"Extra usage is required for long context requests."}}',
        "400 The long context beta is not yet available for this subscription.",
    ],
    "account": [
        "401: Bad key. Try again in 3 different ways",
        "402 No.",
        "429 Your account is not active, please check your billing details on our website.",
        '429 {"type":"rate_limit_error","message":"Please add a payment method to go on."}',
        "400 Please top up your wallet.",
        "402 This request requires more credits, or fewer max_tokens. Create a key with a higher monthly limit",
        '429: {"code":"insufficient_quota"}',
        "429 You exceeded your current quota, please check your plan and billing details.",
        '429: {"code":"credit_balance_exhausted"}',
        "429 Your account org-1 is suspended due to insufficient balance, please recharge your account",
        "429 Your team has either used all available credits or reached its monthly spending limit.",
        "429 Your prepayment credits are depleted.",
        "429 You exceeded your current quota. Quota exceeded for metric: free_tier_requests, limit: 0. Retry in 10s.",
        "400 Your credit balance is too low. Go to Plans & Billing.",
        "400 Gemini API free tier is not available in your country. Please enable billing on your project.",
        "400 API key not valid. Please pass a valid API key.",
        "400 This organization has been disabled.",
        '400: {"code":"Arrearage"}',
        "403 This API method requires billing to be enabled.",
        "403 Forbidden",
        "404 The model `x` does not exist or you do not have access to it.",
        "500 insufficient balance (1008)",
        '429 {"type":"usage_not_included"}',
        "You have hit your ChatGPT usage limit (free plan).",
        "No API key found for anthropic.",
        'Authentication failed for "anthropic". Credentials may have expired or network is unavailable.',
    ],
    "image": ["400 Could not process image", "400 messages.0.content.1: image exceeds 5 MB maximum"],
    "tools_unsupported": [
        "400: gemma:2b does not support tools",
        "404: No endpoints found that support tool use.",
        "Validation error: This model doesn't support tool use in streaming mode.",
        "400: `tool calling` is not supported with this model",
        "500: tools param requires --jinja flag",
    ],
    "other": [
        "400: No.",
        "400 Duplicate key 'x': the key is disabled in strict mode",
        "400 Invalid schema for function 'pay': 'billing' and 'quota' are required, and 'balance' is missing",
        "400 `max_tokens` must be greater than `thinking.budget_tokens`",
        "403 This model requires moderation. Your input was flagged for violence.",
        "Provider stopped with: content_filtered",
    ],
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_kind(kind):
    found = {text: classify(text) for text in KINDS[kind]}
    assert {text: failure.kind for text, failure in found.items() if failure.kind != kind} == {}
    assert {failure.retryable for failure in found.values()} == {kind in ("rate_limit", "outage")}


def test_a_bad_request_that_forced_a_tool_counts_as_a_refusal_to_be_forced():
    refusals = ["Validation error: No toolChoice.any", "500: Invalid tool_choice: required", "422: Not that way"]
    assert {classify(text, is_forced=True).kind for text in refusals} == {"forced_tool_refused"}
    assert classify("400 Your credit balance is too low.", is_forced=True).kind == "account"
    assert classify("400 You're out of extra usage.", is_forced=True).kind == "usage_limit"


def test_what_is_known_beside_the_text():
    assert classify("No.", status=503).kind == "outage"
    assert classify("terminated", status=200).status is None
    assert classify("terminated", is_retryable=True).kind == "outage"
    assert classify("429 Tokens per day limit exceeded - too many tokens", is_overflow=True).kind == "usage_limit"
    assert classify("402 Too many credits are in flight", headers={"retry-after": "20"}).kind == "usage_limit"


@pytest.mark.parametrize(
    ("text", "wait"),
    [
        ("429: Rate limit reached. Please try again in 1m2.5s. Need 20 more?", 62.5),
        ("429: Try again in 250ms", 0.25),
        ("429: Please retry after 20 seconds.", 20),
        ("Server requested 120s retry delay (max: 60s). Too many requests", 120),
        (GOOGLE_QUOTA % "PerMinute", 34),
        ("You have hit your ChatGPT usage limit (plus plan). Try again in ~12 min.", 720),
        ("429 Allowance reached (resets in 2d 3h).", 183600),
        ("400 You will regain access on 2001-05-01 at 00:00 UTC.", 0),
        ("401: Bad key. Try again in 3 different ways", None),
    ],
)
def test_the_wait_in_the_text(text, wait):
    assert classify(text).retry_after == wait


def test_the_providers_own_words_are_taken_out_of_their_json():
    assert classify('400 {"type":"error","error":{"message":"Add\\n more."},"id":"r"}').message == "Add more."
    relayed = '429: {"message":"Provider returned error","metadata":{"raw":"{\\"error\\":\\"Slow down\\"}"}}'
    assert classify(relayed).message == "Slow down"
    assert classify("503: {broken").message == "503: {broken"


def test_only_reasoning_at_the_start_is_cut_from_a_reply():
    for reply in ("<think>Hm.</think>\n\n  x = 1\n", "Hm.\n</think>\n\n  x = 1\n"):
        assert without_thoughts(reply) == "  x = 1\n"
    for reply in ("Models write <think>Hm.</think>\n", "It ends with </think>\nand more", "<reasoning>a</reasoning>"):
        assert without_thoughts(reply) == reply


def test_the_wait_in_a_header():
    def wait(headers):
        return classify("429: Slow down", headers=headers).retry_after

    assert wait({"retry-after": "90"}) == 90
    assert wait({"retry-after": "2", "retry-after-ms": "1500"}) == 1.5
    assert wait({"retry-after": formatdate(time.time() + 7200, usegmt=True)}) == pytest.approx(7200, abs=120)
    assert wait({"retry-after": "soon"}) is None
