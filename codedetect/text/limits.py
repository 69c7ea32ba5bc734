"""What counts as a snippet."""

MAX_SNIPPET_CHARACTERS = 5_000_000  # ten times the official data's longest


def check_snippet(code: object) -> None:
    if not isinstance(code, str):
        raise TypeError(f"a snippet must be a string, not {type(code).__name__}")
    if len(code) > MAX_SNIPPET_CHARACTERS:
        raise ValueError(f"a snippet has {len(code):,} characters, and the limit is {MAX_SNIPPET_CHARACTERS:,}")
