"""For each built-in outside tool, the goals that the planner is shown it for."""

_ADDRESS = r"\bhttps?://|\bwww\.|(?<![@\w.-])[\w.-]+\.(?:com|org|net|io|dev|edu|gov)\b(?!\.\w)"
_PAGE = r"\b(?:web ?(?:page|site)s?|urls?|links?)\b"
_WEB = r"\b(?:the (?:web|internet)|web[ _]search|(?:search|look)\b(?: \w+){0,2} online|google it|latest news)\b"
_GITHUB = r"\bgithub|\bpull requests?\b|\b(?:issues?|repo(?:sitory)?)\b.{0,80} [\w-]+/[\w-]+\b(?![\w/-]*\.\w)"
_SENDS = r"\b(?:post|put|patch|delete|send|submit|call|api|endpoint|webhook|request|download|upload)\b"
_CREATES = r"\b(?:create|(?:open|file) an?|comment|commit|push|add|reply|post|raise|make|github_create)\b"


def _both(first: str, second: str) -> str:
    return rf"\A(?=[\s\S]*?(?:{first}))(?=[\s\S]*?(?:{second}))"


CUES = {
    "fetch_page": "|".join([_ADDRESS, _both(_PAGE, r"\b(?:fetch|open|visit|download)\b"), r"\bfetch_page\b"]),
    "http": _both(_ADDRESS, _SENDS),
    "web_search": _WEB,
    "github_read": _GITHUB,
    "github_create": _both(_GITHUB, _CREATES),
}
