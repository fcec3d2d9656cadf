"""The package's keys are the models' in camelCase, and its messages and descriptions name them so."""

import re
from functools import cache

from ..spec.base import Model, camel_case

# Pulumi's own options, which messages advise.
_OPTIONS = frozenset({"depends_on", "ignore_changes", "retain_on_delete"})
# Text in double quotes is a user's value, and a name in a file's path or a variable is no key.
_WORD = re.compile(r'"(?:[^"\\\n]|\\.)*"|(?<![\w/$-])(?<!\benv\.)[a-z][a-z0-9]*(?:_[a-z0-9]+)+(?![\w/-])')
_DOCUMENT = re.compile(r"\b(?:runtime_env|serve_config)(?=[.\[])")


def respell(text: str) -> str:
    """`worker_groups[gpu].min_replicas: ...` becomes `workerGroups[gpu].minReplicas: ...`."""
    return "".join(map(_respell_line, text.splitlines(keepends=True)))


def _respell_line(line: str) -> str:
    """Once a path has led into one of Ray's documents, a key that Ray has too is taken for Ray's."""
    ours = _keys(is_open=False) | _OPTIONS
    end = document.end() if (document := _DOCUMENT.search(line)) else len(line)
    return _in_camel_case(line[:end], ours) + _in_camel_case(line[end:], ours - _keys(is_open=True))


def _in_camel_case(text: str, keys: frozenset[str]) -> str:
    return _WORD.sub(lambda word: camel_case(word[0]) if word[0] in keys else word[0], text)


@cache
def _keys(*, is_open: bool) -> frozenset[str]:
    models = [Model]
    for model in models:
        models += model.__subclasses__()
    wanted = (model for model in models if (model.model_config["extra"] == "allow") == is_open)
    return frozenset(key for model in wanted for key in model.model_fields)
