"""From text to parser events, with syntax errors put in the user's terms."""

import json
import re
from collections.abc import Iterator
from typing import NoReturn

import yaml
from yaml.reader import Reader

from ..spec.limits import TOO_DEEP
from .text import refuse

QUESTION_MARK = "has an unquoted ? inside [...] or {...}, which Pulumi and kubectl refuse", "quote it"

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_JSON_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[][{}\n]|[^][{}\s,:]+')
_SPACE = re.compile(r"[ \t\n]*")

# What a line that does not parse often turns out to be.
_SUSPECTS = {
    r"^[ -]*\t": ("is indented with a tab", "YAML takes only spaces there"),
    r"^([ -]*|[^#'\"]*:)[\xa0\u2000-\u200b\u3000]": ("has a no-break or wide space", "use plain spaces"),
    r"^(<{7}|={7}|>{7})": ("is a merge conflict marker", "resolve the conflict"),
    r"^\s*/[/*]": ("is a comment that neither YAML nor JSON has", "start it with #, or remove it"),
    r"^```": ("is a Markdown fence", "keep only the YAML"),
    r"^[^#'\"]*\{\{": ("holds a template", "render it first, for instance with `helm template`"),
}


def parse(text: str) -> Iterator[tuple[yaml.Event, int]]:
    """Each event with its line. Events come one by one, so a limit stops the parser at once."""
    if control := Reader.NON_PRINTABLE.search(text):
        line = text.count("\n", 0, control.start()) + 1
        refuse(line, f"has the control character U+{ord(control[0]):04X}", "remove it, or give a text file")
    # Files that were joined with `cat` have a byte order mark each, which YAML allows and PyYAML does not.
    text = re.sub("(?m)^\ufeff+", "", text)
    if _is_json(text):
        yield from _parse_json(text)
        return
    try:
        for event in yaml.parse(text, _LOADER):
            yield event, event.start_mark.line + 1 if event.start_mark else 0
    except yaml.MarkedYAMLError as error:
        _explain(error, text.split("\n"))


def _is_json(text: str) -> bool:
    """JSON is nearly YAML, but for tabs, long keys and the way it escapes emoji."""
    decoder, end = json.JSONDecoder(), 0
    try:
        while (space := _SPACE.match(text, end)) and space.end() < len(text):
            if text[space.end()] not in "[{":
                return False
            _, end = decoder.raw_decode(text, space.end())
    except (ValueError, RecursionError):
        return False
    return True


def _parse_json(text: str) -> Iterator[tuple[yaml.Event, int]]:
    line = 1
    for match in _JSON_TOKEN.finditer(text):
        match token := match[0]:
            case "\n":
                line += 1
            case "{":
                yield yaml.MappingStartEvent(None, None, True), line
            case "[":
                yield yaml.SequenceStartEvent(None, None, True), line
            case "}" | "]":
                yield yaml.CollectionEndEvent(), line
            case _ if token[0] == '"':
                value = json.loads(token)
                if re.search("[\ud800-\udfff]", value):
                    refuse(line, "escapes half of a character", "write the character itself")
                yield yaml.ScalarEvent(None, None, (False, True), value, style='"'), line
            case _:
                yield yaml.ScalarEvent(None, None, (True, False), token), line


def _explain(error: yaml.MarkedYAMLError, lines: list[str]) -> NoReturn:
    """PyYAML's own message quotes the line, which may hold a password."""
    marks = [mark for mark in (error.problem_mark, error.context_mark) if mark]
    numbers = [min(mark.line + 1, len(lines)) for mark in marks]
    # Some builds of the parser get to these two before we do.
    for symptom, refusal in (("nesting depth", TOO_DEEP), ("got '?'", QUESTION_MARK)):
        if symptom in str(error.problem):
            refuse(numbers[0], *refusal)
    # A line that is no `key: value` reads as text, so the parser may stumble only on the next.
    for number in (*numbers, max(numbers[0] - 1, 1)):
        for pattern, (problem, fix) in _SUSPECTS.items():
            if re.match(pattern, lines[number - 1]):
                refuse(number, problem, fix)
    start = f", {error.context} from line {numbers[-1]}" if len(set(numbers)) > 1 else ""
    refuse(
        numbers[0],
        f"is not valid YAML or JSON ({error.problem}{start})",
        "check the indentation, the brackets and the quotes",
    )
