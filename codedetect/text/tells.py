"""Small signs of a model's or a person's hand, and what a language's own conventions explain away.

These lists define stored measures. To change one, add a measure under a new name.
"""

from .measuring import Measure, has, matching
from .skeleton import Skeleton

_MARK = r"(?:#|//)"
_VERBS = """Add Append Calculate Call Check Close Compute Convert Create Define Display Ensure Extract Find Function
    Generate Get Handle Helper If Import Initiali[sz]e Iterate Load Loop Method Output Parse Perform Print Process Read
    Remove Return Set Simulate Sort Store Update Use Write"""
_SENTENCE = r"(?:(?:x|is|in|and|for|or|not|with|as|this|if),? ){4}"  # prose, as it looks in a skeleton
_VALUE_END = r"[x0)\]]"

_is_go = has(r"^package \w++$|^func | := ", "text")
_is_javascript = has(r"\b(?:function\b[\w ]{0,60}+\((?!\$|\w++ \$)|(?:const|let) \w++ = |console\.log)", "text")
_has_tabs = has(r"^\t", "text")
_has_two, _has_four = (has(rf"^\S.*+\n {{{width}}}\S", "text") for width in (2, 4))
_has_columns = has(r"\S  ++[^\s\x01]")


def has_chosen_tabs(skeleton: Skeleton) -> bool:
    """Go's formatter puts in tabs whoever wrote the code."""
    return bool(_has_tabs(skeleton) and not _is_go(skeleton))


def has_usual_indent(skeleton: Skeleton) -> bool:
    """Four spaces, or tabs in Go, or two spaces in JavaScript."""
    s = skeleton
    return bool(_has_four(s) or (_has_tabs(s) and _is_go(s)) or (_has_two(s) and _is_javascript(s)))


def _both(first: str, second: str) -> Measure:
    has_first, has_second = has(first), has(second)
    return lambda s: has_first(s) and has_second(s)


MACHINE_TELLS: list[Measure] = [
    # Comments that walk a reader through the code.
    matching(rf"{_MARK} (?:{'|'.join(_VERBS.split())})\b"),
    has(r"(?i)example us|usage example|driver code|^[^\w\n]*+(?:usage|example|test(?: the|ing| case))", "prose"),
    has(rf"(?i){_MARK} *+(?:output|expected|should (?:print|return)|prints?:|returns?:)", "prose"),
    has(rf"{_MARK} (?:Step )?\d[.:)]", "prose"),
    # Gaps that are left for the reader to fill.
    has(
        r"(?i)your (?:code|own|actual|logic|impl)|replace (?:this |it )?with|assum(?:e|ing)|placeholder"
        r"|(?:as|if) needed|for (?:simplicity|demonstration|this example)|(?:goes|logic) here|in a real",
        "prose",
    ),
    has(r"\.\.\.[ \t]*+$", "prose"),
    has(r"^[ \t]*+pass$|\{\s*+\x01\s*+\}"),
    # A demonstration.
    has(r"__name__", "text"),
    has(r"(?i)example\.com|john|alice|hello,? world|\bmy_?[a-z]|path/to|your_|sample", "text"),
    has(r"[\"']Enter ", "text"),
    matching(r".*[A-Za-z]: ?[{%\"']", "strings"),
    # What is left of a chat reply, or of decoding its tokens.
    has(r"\A(?:python|java|cpp|c\+\+|c|go|php|javascript|csharp|js)[ \t]*+\n", "text"),
    has(r"^(?:#{2,4} [A-Z]|\d\. |[-*] \*\*)|\*\*[A-Z][\w ]++:?\*\*", "text"),
    has(r"<\|\w++\|>|</s>|<[^\W_]++_\w++>|\[/?(?:INST|PYTHON)\]|</code>|<jupyter", "text"),
    has(rf"\A{_SENTENCE}"),
    has(rf"^(?=.*+\Z).*?{_SENTENCE}"),
    has(rf"{_VALUE_END}!= "),
]
HUMAN_TELLS: list[Measure] = [
    # Notes to oneself and to colleagues.
    has(r"TODO|FIXME|XXX|HACK|NOTE|noqa", "prose"),
    has(r"(?i)@author|author:|copyright|created by|license|https?:", "prose"),
    has(r"[?!][ \t]*+$", "prose"),
    has(r"[-=*#/~]{8}", "prose"),
    lambda s: not s.prose.isascii(),
    matching(rf"{_MARK}\s*+(?:\w[\w.\[\]]*+\s?[-+]?=|[\w.]++\(|cout|return\b.*;|(?:if|for) ?\()"),  # disabled code
    # Layout by hand.
    has(r"\n(?:[ \t]*+\n){2}(?!def |class |async |@|if x == )"),  # Python's own style asks for two blank lines there
    has(r"[^\s\x01]\x01"),
    has(rf"{_VALUE_END} (?:[-+*/<>=!]?=|[+/%])[x0(\"]|{_VALUE_END}(?:[-+*/<>=]?=|[+/%]) [x0(\"]"),
    has(r"[x0)\]\"] [,;]"),
    lambda s: _has_columns(s) and not _is_go(s),
    _both(r"\}\n\s*+else", r"\) ?\{$"),  # C# puts every brace and every `else` on a line of its own
]
# Each is one thing that the snippet spaces in two ways.
MIXED_SPACING: list[Measure] = [
    _both(rf"{_VALUE_END}=[x0(\"\[]", rf"{_VALUE_END} = "),
    _both(r",\S", ", "),
    _both(rf"{_VALUE_END}[-+*/%][x0(]", rf"{_VALUE_END} [-+*/%] [x0(]"),
    _both(rf"{_VALUE_END}[=!<>]=[x0(]", rf"{_VALUE_END} [=!<>]= "),
    _both(r"\b(?:if|for|while)\(", r"\b(?:if|for|while) \("),
    _both(r"\)(?:\n\s*+)?\{", r"\) \{"),
]
