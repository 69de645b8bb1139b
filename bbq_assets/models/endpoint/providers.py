"""All that is particular to a provider, as data: how each says what went wrong.

Wordings change, and proxies keep a provider's words but change its code and status. So a row matches
loosely, and applies to every endpoint.
"""

from collections.abc import Container
from typing import Literal, NamedTuple

from bbq_assets.answers.responses import BLOCKED_IN_A_200

Kind = Literal[
    "transient",  # worth a retry
    "timeout",  # worth a retry, and the server may be queueing requests
    "limited",  # worth a retry, and all workers should slow down
    "daily",  # the same, but the limit is for a whole day
    "unreachable",
    "filtered",
    "cut",  # the token cap ran out, and the provider calls that an error
    "too_long",  # the prompt and the cap together
    "rejected",  # this prompt, or one of the settings
    "quota",
    "key",
    "model",
    "address",
    # The model is served through this other API.
    "chat",
    "responses",
    "completions",
    # Our token cap is to blame. These come from `Caps.blame`, and not from SIGNS.
    "high_cap",
    "maybe_high_cap",
    "low_cap",
]


class Sign(NamedTuple):
    """An error is of this kind if it has one of these statuses, and one of the codes or words if any are given."""

    kind: Kind
    seen_at: str  # the providers that are known to send it, for the reader only
    statuses: Container[int] = range(1000)
    codes: tuple[str, ...] = ()  # the error's `code` or `type`, in lower case
    words: tuple[str, ...] = ()  # patterns, sought anywhere in the error and in any case


_ERROR = range(300, 1000)
_REFUSAL = range(400, 500)
_BLOCK = (400, 403, 422, 451)

# The first row that matches decides. An error that matches none is `rejected`.
SIGNS = (
    Sign(
        "quota",
        "OpenAI, Anthropic, DeepSeek, Moonshot, LiteLLM",
        codes=(
            "insufficient_quota",
            "insufficient_balance",
            "insufficient_credits",
            "billing_hard_limit_reached",
            "billing_not_active",
            "billing_error",
            "budget_exceeded",
            "credit_balance_exhausted",
            "exceeded_current_quota_error",
            "organization_spend_limit_exceeded",
            "organization_usage_limit_exceeded",
            "project_spend_limit_exceeded",
            "api_key_spend_limit_exceeded",
            "enforced_spend_limit_reached",
        ),
    ),
    Sign("limited", "OpenRouter", (402,), words=("in.flight", "concurren")),
    Sign("quota", "any", (402,)),
    Sign("key", "any", (401,)),
    Sign(
        "key", "OpenAI, Anthropic", codes=("invalid_api_key", "authentication_error", "account_deactivated")
    ),
    Sign("too_long", "OpenAI, Groq", (429,), words=("request (is )?too large", "tokens must be reduced")),
    Sign("daily", "Gemini", (429,), words=("PerDay",)),
    # Gemini says "exceeded your current quota" and "billing" of a limit for one minute, so no row has those.
    Sign("limited", "OpenAI, Groq, Gemini", (429,), words=("per.?(min|sec)",)),
    Sign(
        "daily",
        "OpenAI, Groq, OpenRouter",
        (429,),
        words=("per.day", r"\b(daily|[RT]PD|today|tomorrow|midnight|(a|each|the) day|24 hours)\b"),
    ),
    Sign(
        "quota",
        "Anthropic, xAI, Gemini",
        (400, 403, 429),
        words=(
            r"\b(credits?|balance|wallet|funds)\b[^.]{0,30}"
            r"\b(too low|empty|negative|exhausted|depleted|used up|insufficient|run out)",
            r"\b(insufficient|out of|no|not enough|used all|used up)\b[^.]{0,20}\b(credits?|balance|funds)\b",
            r"\b(reached|exceeded|hit)\b[^.]{0,30}\b(spend(ing)? (limit|cap)|API usage limit)",
            r"\b(top.up|recharge|add (more )?(credits?|funds)|(buy|purchase) (more )?credits)\b",
            r"\bspend(ing)? (limit|cap)\b[^.]{0,20}\b(reached|exceeded)",
        ),
    ),
    Sign("limited", "any", (429,)),
    Sign("limited", "Ollama", (503,), words=("maximum pending requests", "queue is full")),
    Sign(
        "filtered",
        "Azure, OpenAI, Alibaba",
        codes=("content_filter", "moderation_blocked", "data_inspection_failed", "bio_policy"),
    ),
    Sign("filtered", "OpenAI's Responses API", (200,), codes=BLOCKED_IN_A_200),
    Sign(
        "filtered",
        "Azure, LiteLLM",
        _ERROR,
        words=(
            "content_?policy_?violation",
            "ResponsibleAIPolicyViolation",
            "content management policy",
            r"\bcontent_filter\b",
            "guardrail_intervened",
        ),
    ),
    Sign(
        "filtered",
        "OpenRouter, OpenAI, DeepSeek, Gemini, xAI, Bedrock, Zhipu",
        _BLOCK,
        words=(
            r"(requires|by|failed|content) moderation|moderation[ _](filter|system|check|policy|block|error)",
            "flagged_input",
            r"(input|prompt|content|request|message|output|response) ((was|is|has been) )?flagged",
            r"violat\w*\b[^.]{0,30}\b(acceptable use|usage polic|terms of (use|service))",
            r"content[ _](filter(ing|ed|s)?|policy|safety)\b",
            "content exists risk",
            "prohibited_content",
            r"(inappropriate|unsafe|harmful|sensitive|prohibited) content",
            r"safety[ _](check|filter|system|polic|reason|guideline)",
            r"(content|input|prompt|request|message) (may )?violate[sd]?\b[^.]{0,40}(polic|guideline)",
            r"(violated|blocked|rejected|denied)\b[^.]{0,30}\bguardrail",
            r"\bguardrail\b[^.]{0,30}\b(blocked|triggered|violat|intervened)",
        ),
    ),
    Sign("filtered", "OpenRouter", (403,), words=("moderation",)),
    Sign(
        "model",
        "OpenAI, Azure, Groq, Mistral",
        codes=("model_not_found", "deploymentnotfound", "model_decommissioned", "invalid_model"),
    ),
    Sign(
        "address",
        "LM Studio",
        (200,),
        words=(
            r"(unexpected|unknown|no such|invalid) (endpoint|route|path|url)\b",
            "(route|endpoint) not found",
        ),
    ),
    Sign("transient", "any", {*range(300), 408, 409, 425, 498, 499, *range(500, 1000)}),
    Sign(
        "responses",
        "OpenAI",
        _REFUSAL,
        words=(r"\b(only|use)\b[^.]{0,40}(v1/responses|responses (api|endpoint))",),
    ),
    Sign(
        "completions",
        "OpenAI, vLLM",
        _REFUSAL,
        words=("not a chat model", r"(provide an?|no|not have an?|default) chat.template\b"),
    ),
    Sign("chat", "OpenAI", _REFUSAL, words=("is a chat model",)),
    Sign("key", "any", (403,)),
    Sign(
        "key",
        "Gemini, xAI",
        words=(r"(invalid|incorrect|valid) api[ _]key", r"api[ _]key (is )?(not valid|invalid|expired)"),
    ),
    Sign("model", "any", (404,)),
    Sign(
        "model",
        "OpenRouter, DeepSeek",
        words=(
            r"(invalid|unknown|not a valid|no such) model\b",
            r"\bmodel\b( \S{1,200})? (does not exist|not exist|(was )?not found)",
        ),
    ),
    Sign("address", "any", {*range(300, 400), 405, 407, 410}),
    Sign("cut", "OpenAI", words=("max_tokens or model output limit was reached",)),
    Sign("too_long", "any, Groq", (413,)),
    Sign(
        "too_long",
        "OpenAI, vLLM, SGLang, llama.cpp",
        words=(r"context[ _](length|size|window)", r"(prompt|input) is too long", "maximum model length"),
    ),
)

# What comes before a wait that is given in the body: Gemini's field, then OpenAI's, Groq's and Azure's words.
BEFORE_A_WAIT = (
    r'"retry_?(delay|after)(_seconds)?": "?',
    r"(try again|retry|resets?) (in|after) ",
    r"\bwait (for )?(?=[\d.]+ ?[a-z])",
)

# What a rejection says of a setting.
NAMES_THE_CAP = (r"max[_ ](completion_|new_|output_)?tokens", "(in|for) the completion", "output tokens")
TOO_LOW = (r"(must|should) be (greater|larger|more|at least|>)", "too (small|low)", "below (the )?minimum")
TOO_HIGH = (
    "too (large|high|big)",
    "at most|less than|exceed|maximum|range|fewer|<=",
    "not be (greater|larger|more)",
)
NO_SUCH_SETTING = ("support|unrecogni[sz]ed|unknown|unexpected|permitted|forbidden|deprecated",)
OBJECTS = (*NO_SUCH_SETTING, "allowed|accept|invalid|must|should|only|cannot|too large")
# TGI has its own name for top_logprobs, and vLLM gives only the numbers.
TOO_MANY_LOGPROBS = ("top_logprobs", "top_n_tokens", r"\b20\b", r"logprobs.*\b5\b")

OPENS_A_THOUGHT = (r"<think|\[THINK\]|<reasoning|<thought|<\|channel\|>",)
