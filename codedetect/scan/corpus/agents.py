"""Recognising a coding agent in a commit. It goes by address, because people are called Claude, Devin and Jules too."""

import re

# By the address of an author or co-author. Review bots are left out: their trailer marks an accepted suggestion.
_ADDRESSES = {
    "claude": r"(?:noreply|claude(?:-code)?)@anthropic\.com|(?:\d+\+)?claude\[bot\]@",
    "copilot": r"(?:198982749|223556219)\+copilot@|copilot@(?:github\.com|users\.)|(?:\d+\+)?copilot-swe-agent\[bot\]@",
    "cursor": r"(?:cursoragent|agent|noreply)@cursor\.com|(?:\d+\+)?cursor\[bot\]@",
    "codex": r"(?:codex|noreply)@openai\.com|(?:\d+\+)?(?:codex|chatgpt-codex-connector\[bot\])@users\.",
    "devin": r"(?:\d+\+)?devin-ai-integration\[bot\]@",
    "jules": r"(?:\d+\+)?google-labs-jules\[bot\]@",
    "openhands": r"openhands@all-hands\.dev",
    "aider": r"(?:aider|noreply)@aider\.chat",
    "amp": r"amp@ampcode\.com",
    "opencode": r"noreply@opencode\.ai",
    "droid": r"(?:\d+\+)?factory-droid\[bot\]@",
    "qwen": r"qwen-coder@alibabacloud\.com",
    "warp": r"(?:oz-)?agent@warp\.dev",
}
_ADDRESS = re.compile("|".join(f"(?P<{agent}>{pattern})" for agent, pattern in _ADDRESSES.items()), re.IGNORECASE)
_CO_AUTHOR = re.compile(r"^[ \t]*+co-authored-by:[^<\n]*+<([^>\n]*+)>", re.IGNORECASE | re.MULTILINE)
# Whole lines that name a tool. "Assisted-by: Claude Martin" is not one, nor is a sentence that wraps onto such words.
_TOOL_LINE = re.compile(
    r"^[^\w\n]{0,4}(?:Generated with |(?i:made-with|assisted-by|generated-by): ?)\[?(?:GitHub |OpenAI )?"
    r"((?i:claude|copilot|cursor|codex|opencode|amp|devin))"
    r"(?:[ -](?i:code|cli|agent|opus|sonnet|haiku)\b.*|[\]:/].*| [(\d].*|\.?\s*)$",
    re.MULTILINE,
)
_BOT = re.compile(r"\bbot\b|github-actions|actions?@github", re.IGNORECASE)


def is_bot(name: str, address: str) -> bool:
    return bool(_BOT.search(f"{name} {address}"))


def agent_of(name: str, address: str, message: str) -> tuple[str, str] | None:
    """The agent behind a commit, and the kind of evidence."""
    if match := _ADDRESS.match(address):
        return str(match.lastgroup), "agent-author"
    if name.endswith(" (aider)"):
        return "aider", "agent-author"
    for co_author in _CO_AUTHOR.findall(message):
        if match := _ADDRESS.match(co_author.strip()):
            return str(match.lastgroup), "agent-trailer"
    if match := _TOOL_LINE.search(message):
        return match[1].lower(), "agent-trailer"
    return None
