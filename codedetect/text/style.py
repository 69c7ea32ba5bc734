"""Style measures that need no language name, in groups.

A checkpoint stores the names of the measures that it reads, so a name must keep its meaning: add, and never alter.
"""

import re
from collections.abc import Sequence

from .lexer import Dialect
from .measuring import Measure, at_all, count, has, how_many, log, matching, per_line, ratio, share
from .skeleton import Skeleton
from .tells import HUMAN_TELLS, MACHINE_TELLS, MIXED_SPACING, has_chosen_tabs, has_usual_indent

_BLANK = r"\n[ \t]*+\n"
_CAPTION = r"(?:#|//) [A-Z][a-z]++ .*[^.;]$"  # "# Sort the list": a capital, a phrase, no full stop
_WHITE_LINES, _INDENTED_BLANKS = count(r"^[ \t]++$", "text"), count(r"^([ \t]++)\n\1\S", "text")

GROUPS: dict[str, dict[str, Measure]] = {
    # How the snippet was cut out. These say much in the shared task's data, and nothing about a real file.
    "edges": {
        "starts_white": lambda s: s.raw[:1].isspace(),
        "starts_newline": lambda s: s.raw.startswith("\n"),
        "starts_space": lambda s: s.raw.startswith((" ", "\t")),
        "ends_newline": lambda s: s.raw.endswith("\n"),
        "ends_blank_line": lambda s: s.raw.endswith("\n\n"),
        "ends_space": lambda s: s.raw.endswith((" ", "\t")),
    },
    "blanks": {
        "double_spaced": lambda s: s.is_double_spaced,
        "blank_share": lambda s: 0 if s.is_double_spaced else s.blank_lines / (s.blank_lines + len(s.lines)),
        "any_blank": has(_BLANK, "paragraphs"),
        "blank_run": has(rf"{_BLANK}[ \t]*+\n"),
        "blank_in_block": per_line(rf"{_BLANK}[ \t]++\S", "paragraphs"),
        "blank_at_top_level": per_line(rf"{_BLANK}\S", "paragraphs"),
        "one_blank_at_top_level": has(r"\S\n\n\S", "paragraphs"),
        "two_blanks_at_top_level": has(r"\S\n\n\n\S", "paragraphs"),
        "blank_before_comment": per_line(rf"{_BLANK}[ \t]*+\x01", "paragraphs"),
        "blank_before_return": has(rf"{_BLANK}[ \t]*+return", "paragraphs"),
        "blank_after_opening": has(rf"[{{:][ \t]*+{_BLANK}", "paragraphs"),
        "blank_before_closing": has(rf"{_BLANK}[ \t]*+}}", "paragraphs"),
        "longest_paragraph": log(lambda s: max(len(p.splitlines()) for p in re.split(_BLANK, s.paragraphs))),
        "white_line": at_all(_WHITE_LINES),
        "indented_blank": at_all(_INDENTED_BLANKS),
        "stray_white_line": lambda s: _WHITE_LINES(s) > _INDENTED_BLANKS(s),
    },
    "indentation": {
        "tabs": has(r"^\t", "text"),
        "tabs_and_spaces": lambda s: "\n\t" in s.text and "\n  " in s.text,
        "four_spaces": has(r"^\S.*+\n    \S", "text"),
        "off_grid": per_line(r"^(?:    )*+ {1,3}\S"),
        "indent_jump": has(r"^\S.*[:{]\n(?: {5,}+|\t\t)\S"),
        "last_line_indented": lambda s: s.lines[-1][:1].isspace(),
        "body_all_indented": lambda s: s.shape.endswith("}") and all(line[:1].isspace() for line in s.lines[1:]),
    },
    "spacing": {
        "trailing_space": has(r"\S[ \t]++$", "text"),
        "tight_equals": ratio(r'[x0)\]][-+*/<>=!]?=[x0("\[]', "="),
        "tight_comma": ratio(r",\S", ","),
        "tight_operator": ratio(r"[x0)\]][-+*/%][x0(]", r"[-+*/%]"),
        "tight_keyword": ratio(r"\b(?:if|for|while)\(", r"\b(?:if|for|while)\b"),
        "tight_brace": ratio(r"\)\{", r"\{"),
        "padded_brackets": ratio(r"\( | \)", r"[()]"),
        "irregular_spacing": log(count(r"\b(?:if|for|while)\(|\)\{|,\S|x [,;]|\( | \)|x =[^\s=]|[x0]= ")),
        "aligned_columns": has(r"\S  ++[^\s\x01]"),
        "brace_on_own_line": ratio(r"^[ \t]*+\{$", r"\{"),
        "else_on_own_line": has(r"}\n\s*+else"),
        "else_after_brace": has(r"} else"),
        "body_without_braces": has(r"^[ \t]*+(?:if|for|while) ?\([^{:\n]*+(?<=;)$"),
        "statements_per_line": per_line(r"^(?![ \t]*+for).*;[ \t]*+[^\s\x01]"),
        "continued_lines": per_line(r"[,(+&|\\]$"),
    },
    "comments": {
        "any_comment": lambda s: bool(s.comments),
        "comment_count": log(lambda s: len(s.comments)),
        "comment_lines": per_line(r"^[ \t]*+\x01"),
        "comment_runs": per_line(r"^[ \t]*+\x01\n[ \t]*+\x01"),
        "inline_comments": per_line(r"[^\s\x01][ \t]*+\x01"),
        "any_inline_comment": has(r"[^\s\x01][ \t]*+\x01"),
        "first_is_comment": has(r"\A\x01"),
        "last_is_comment": has(r"\x01\Z"),
        "block_comment": lambda s: len(s.comments) > len(s.line_comments),
        "docstring": lambda s: bool(s.docstrings),
    },
    "wording": {
        "no_space_after_mark": share(r"[#/]++(?! )"),
        "capitalised": share(r"[#/ \t]++[A-Z][a-z]"),
        "lower_case": share(r"[#/ \t]++[a-z]"),
        "full_stop": share(r".*\.\s*+$"),
        "commented_out_code": share(r".*[;{})]\s*+$"),
        "untidy_comment": at_all(matching(r"(?:#|//)(?:[^ /!]|  |.*[;{}]$|$)")),
        "says_the": share(r".* the "),
        "captions": log(matching(_CAPTION)),
        "any_caption": at_all(matching(_CAPTION)),
        "inline_caption": has(r"\S  ?(?:#|//) [A-Z][a-z]++ ", "text"),
        "step_caption": has(rf"{_BLANK}[ \t]*+(?:#|//) [A-Z][a-z].*[^.;\n]\n[ \t]*+[^\s#/]", "text"),
        "notes_to_self": has(r"TODO|FIXME|XXX|https?:|@author|Copyright|noqa", "prose"),
        "tutorial_words": has(
            r"(?i)example|usage|test (?:the|case)|assum|placeholder|replace with|output:|your ", "prose"
        ),
        "non_ascii": lambda s: not s.text.isascii(),
    },
    # Whether the snippet is a whole program, an excerpt, or a chat reply.
    "completeness": {
        "imports": has(r"^(?:import|from|using|#include|package|use)\b"),
        "main": has(r"__main__|\bmain ?\(", "text"),
        "closing_example": has(r"\n\n(?:\x01\n)?(?:x|if x)\b.*+(?:\n.++){0,8}+\Z"),
        "unbalanced": lambda s: any(s.shape.count(left) != s.shape.count(right) for left, right in ("{}", "()")),
        "fence": lambda s: "```" in s.text,
        "bare_prose": has(r"\bx x x x\b"),
    },
    # What the code is about. In Subtask A's training data these are shortcuts, which mislead outside it.
    "content": {
        "line_count": log(lambda s: len(s.lines)),
        "mean_line": log(lambda s: sum(s.line_lengths) / len(s.line_lengths)),
        "longest_line": log(lambda s: max(s.line_lengths)),
        "name_length": lambda s: sum(map(len, s.names)) / max(len(s.names), 1),
        "one_letter_names": share(r".$", "names"),
        "compound_names": share(r".*(?:_|[a-z][A-Z])", "names"),
        "numbered_names": share(r".*\d$", "names"),
        "distinct_names": lambda s: len(set(s.names)) / max(len(s.names), 1),
        "strings": lambda s: len(s.strings) / len(s.lines),
        "double_quotes": share(r'\w*+"', "strings"),
        "sentence_in_string": at_all(matching(r".*[A-Z][a-z]++ [a-z]", "strings")),
        "numbers": per_line("0"),
    },
}
MEASURES = {name: measure for group in GROUPS.values() for name, measure in group.items()}

# Made to mean the same in every language. A tell is too rare to learn a weight for, so the tells are only counted.
_ALSO_MACHINE = "any_caption inline_caption step_caption fence"
_ALSO_HUMAN = "untidy_comment blank_before_closing stray_white_line tabs_and_spaces body_all_indented double_spaced"
GROUPS["portable"] = {
    "machine_tells": how_many(*MACHINE_TELLS, *map(MEASURES.__getitem__, _ALSO_MACHINE.split())),
    "human_tells": how_many(*HUMAN_TELLS, *map(MEASURES.__getitem__, _ALSO_HUMAN.split())),
    "mixed_spacing": how_many(*MIXED_SPACING),
    "chosen_tabs": has_chosen_tabs,
    "usual_indent": has_usual_indent,
    "caption_share": share(_CAPTION),
    "entry_point": has(r"__main__|\b[Mm]ain ?\(", "text"),
}
MEASURES |= GROUPS["portable"]


def measure_style(code: str, names: Sequence[str], dialect: Dialect | None = None) -> list[float]:
    skeleton = Skeleton(code, dialect)
    return [float(MEASURES[name](skeleton)) for name in names]
