"""The one rule for which plain-text values look like secrets.

It decides what plans and messages leave out, and what `import` points out. It never refuses anything.
Values may be megabytes long, so no pattern here reads a character more than a fixed number of times.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

_MASK = "[hidden]"
_SHORTEST_SECRET = 6
"""A shorter value cannot be told from a part of another word."""
_Span = tuple[int, int]

# Names

_PASSWORD_NAME = re.compile(r"pass(word|wd|phrase)|(?<![a-z])(pass|pwd?)(?![a-z])")
_SECRET_NAME = re.compile(
    r"secret|credential|(?<!restart.)(?<!rerun.)token(?!i[sz])"
    r"|(api|access|account|app|auth|encryption|license|master|private|signing|ssh)_?key"
    r"|conn(ection)?_?str|authorization|(?<![a-z])(key|pat|creds?|dsn|cookie|jwt|sas)(?![a-z])"
    r"|_auth$"
)
# TOKEN_FILE and SECRET_NAME say where a secret is.
_HOLDS_NONE = re.compile(
    r"(_(file|path|dir|name|ref|mode|enabled|stdin)|google_application_credentials|ray_tls_server_key)"
    r"]?(\.value)?$"
)
# The keys of data and the tokens of a language model. They hide a value only if it looks random.
_DATA_NAME = re.compile(
    r"(?<![a-z])((model|sort|sorting|order|partition|primary|foreign|unique|cache|group|by|join|merge|shard"
    r"|shuffle|routing|index|row|column|field|id|lookup|dedup|label|text|input|output|prompt|answer|image"
    r"|data|dataset|feature|target|metric|reward|state|object|s3|topology|taint)_key"
    r"|key_(column|field|prefix|size|length|dim|format|type|value)"
    r"|(max|min|num)_\w{0,32}tokens?|(eos|bos|pad|unk|sep|cls|mask|stop|start|end|special|image|per)_tokens?"
    r"|tokens?_(limit|budget|count|size|length|per|column|type))(?![a-z])"
)
_SIGNED_NAME = re.compile(r"(?<![a-z])(sig|code|auth)$|signature|hmac|key$|access_id")

# Values

# A switch, or a reference to another variable.
_PLAIN_VALUE = re.compile(r'"?\$[({]?[A-Z_][A-Z0-9_]*[)}]?"?|(?i:true|false)|[01]|')
_SIZE = re.compile(r"\d{1,7}(\.\d{1,3})?([kKMGT]i?B?|m?s|[mhd])?")
_LONG_WORD = re.compile(r"[A-Za-z0-9+=]{16,}")
# Where a key is mounted. The extension tells it from base64, which may start with a slash too.
_KEY_FILE = re.compile(r"\.?/[\w./-]{1,256}\.(json|ya?ml|pem|key|crt|p12)")

# Secrets inside a longer text. Each pattern has the secret in its group `it`.

# One argument of a command, which may be quoted, and what stands before it in a shell line or a list.
_QUOTED = r"""(?<=')[^'\n]{1,256}+(?=')|(?<=")[^"\n]{1,256}+(?=")"""
_WORD = rf"""(?P<it>{_QUOTED}|[^\s"']++)"""
_GAP = r"""(?:[\s=\\]{1,16}+["']?|\\?["'], ?\\?["'])"""
_SHAPES = [
    re.compile(pattern)
    for pattern in (
        # A URL's user and password. `git@` names nobody, and in abfss:// or wasbs:// it is a container.
        r"(?<!abfs)(?<!abfss)(?<!wasb)(?<!wasbs)://(?!git@)"
        r"""(?P<it>[^\s/:@"]*+(?::(?!\d+/)(?:(?!://)[^\s@"])*+)?(?:@[^\s/@"]*+(?=@))*+)@(?!sha256:)""",
        r"""(?:^|(?<=[\s"'=]))(?P<it>[\w.-]{0,256}+:(?!//)[^\s@"]{1,256}+)@(?!sha256:)""",
        r"PRIVATE KEY-----(?P<it>[^-]*+)",
        r"""(?:\b[Bb]earer|(?i:authorization)["']?: ?["']?(?i:basic|token)) (?!token\b)(?P<it>[^\s"']++)""",
        r"""hooks\.slack\.com/(?P<it>[^\s"']*+)""",
        r"\b(?P<it>(?:hf_|gh[opsu]_|github_pat_|glpat-|sk-|xox[abp]-|AKIA|AIza|eyJ)[\w-]{16}[\w.-]*+)",
        rf"""--(?:user|proxy-user|auth){_GAP}(?=[^\s:]{{1,256}}+:(?!\d+\b)\S){_WORD}""",
        rf"""\becho (?:-n )?["']?(?=[^|\n]{{1,256}}+\|[^|\n]{{1,256}}--password-stdin){_WORD}""",
    )
]
# Programs whose password has a flag that means something else to others, or no flag at all.
_PROGRAMS = {
    r"curl": rf"""[\s"']-[a-zA-Z]{{0,8}}?[uU](?:{_GAP}|["'])?(?=[^\s:]{{0,256}}+:)""",
    r"mysql\w{0,8}|mariadb|7za?": r"""[\s"']-p["']?""",
    r"sshpass|mongo\w{0,8}|(?:docker|podman|registry|oras|az|oc)\W{1,4}login": rf"""[\s"']-p(?:{_GAP})?""",
    r"redis-cli": rf"""[\s"']-a{_GAP}""",
    r"sqlcmd|unzip|zip": rf"""[\s"']-P{_GAP}""",
    r"wandb": rf"login(?: --\S{{1,64}})*+{_GAP}(?![&|;])",
}
_COMMANDS = [
    (re.compile(rf"(?<![\w.-])(?:{program})\b(?:\\\n|(?!&&|; | \| ).)*+"), re.compile(flag + _WORD))
    for program, flag in _PROGRAMS.items()
]
_NAME = r"(?<![\w-])(?P<name>[\w-]{1,64}+)"
# It is not consumed, since a value may hold further settings.
_START_OF_A_VALUE = rf"""(?=(?P<it>{_QUOTED}|[^\s"'&;,]{{1,256}}+))"""
_NAMED = [
    re.compile(pattern)
    for pattern in (
        # `Password=x;`, `?token=x` and `"api_key": "x"`
        rf"""{_NAME}(?:=|\\?["']: ?)\\?["']?{_START_OF_A_VALUE}""",
        # `--api-key x`, `aws configure set aws_secret_access_key x` and `-H "X-Api-Key: x"`
        rf"(?<![\w-])(?<!config set )(?:--?|configure set )(?P<name>\w[\w-]{{0,63}}+)"
        rf"{_GAP}(?!--){_START_OF_A_VALUE}",
        rf"""(?:-H|--header){_GAP}{_NAME}: ?(?P<it>[^"'\n]++)""",
        # A variable, as Kubernetes quotes one: `{"name": "HF_TOKEN", "value": "x"}`
        rf"""\b[Nn]ame\\?"?: ?\\?"?{_NAME}\\?"?,? ?\\?"?[Vv]alue\\?"?: ?\\?"?{_WORD}""",
    )
]
_REST_OF_A_VALUE = re.compile(r"""[^\s"']*+""")
_QUERY = re.compile(r"""\?(?P<it>[^\s"']++)""")
# As in a line of YAML. Our own messages have this form too, so it counts in a value alone.
_KEY_AND_VALUE = re.compile(rf"""{_NAME}: ["']?{_START_OF_A_VALUE}""")


def is_secret(name: str, *values: object) -> bool:
    """Whether any of the values of a variable, a flag or a field may be a secret."""
    texts = [str(value) for value in values if value is not None]
    return any(_is_secret_setting(name, text) or holds_secret(text) for text in texts)


def holds_secret(text: str) -> bool:
    """Whether a value shows a secret under any name, as a URL with a password does."""
    return any(_secrets_in(text)) or any(map(_is_secret_match, _KEY_AND_VALUE.finditer(text)))


def redact(text: str, about: object = None) -> str:
    """A message without the credentials in it. Call it before the message is cut short.

    `about` is the object that the message is about, whose secrets it may quote without their names.
    """
    for secret in sorted(set(_named_secrets(about)), key=len, reverse=True):
        text = text.replace(secret, _MASK)
    parts: list[str] = []
    shown_from = 0
    for start, end in sorted(_secrets_in(text)):
        if start > shown_from or not parts:
            parts += [text[shown_from:start], _MASK]
        shown_from = max(shown_from, end)
    return "".join([*parts, text[shown_from:]])


def redact_all(value: Any) -> Any:
    """JSON with each of its texts redacted."""
    if isinstance(value, Mapping):
        return {key: redact_all(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [redact_all(inner) for inner in value]
    return redact(value) if isinstance(value, str) else value


def _named_secrets(value: object, name: str = "") -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            if key != "key":  # Tolerations, selectors and references to Secrets have one.
                yield from _named_secrets(inner, str(value.get("name", "") if key == "value" else key))
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _named_secrets(inner)
    elif isinstance(value, str) and len(value) >= _SHORTEST_SECRET:
        yield from [value] if _is_secret_setting(name, value) else ()


def _secrets_in(text: str) -> Iterator[_Span]:
    for shape in _SHAPES:
        yield from (found.span("it") for found in shape.finditer(text) if not _is_reference(found["it"]))
    for program, flag in _COMMANDS:
        for command in program.finditer(text):
            arguments = flag.finditer(text, *command.span())
            yield from (found.span("it") for found in arguments if not _is_reference(found["it"]))
    for setting in _NAMED:
        end = 0
        for found in setting.finditer(text):
            if found.start("it") >= end and _is_secret_match(found):
                rest = _REST_OF_A_VALUE.match(text, found.end("it"))
                end = rest.end() if rest else found.end("it")
                yield found.start("it"), end
    yield from (found.span("it") for found in _QUERY.finditer(text) if _is_signed(found["it"]))


def _is_reference(secret: str) -> bool:
    """Whether only a variable stands here, as in `-u me:$TOKEN`."""
    last = secret.rpartition(":")[2]
    return last.startswith("$") and bool(_PLAIN_VALUE.fullmatch(last))


def _is_signed(query: str) -> bool:
    """Whether a URL's query grants access. S3, GCS, Azure and CDNs each have their own names for that."""
    pairs = (pair.partition("=") for pair in re.split(r"&|\\u0026|\?", query))
    return any(
        _SIGNED_NAME.search(words := _words(name))
        and not (_is_reference(value) or (_DATA_NAME.search(words) and _is_data(words, value)))
        for name, _, value in pairs
        if value
    )


def _is_secret_match(found: re.Match[str]) -> bool:
    # Tolerations and selectors have a `key`.
    return found["name"] != "key" and _is_secret_setting(found["name"], found["it"])


def _is_secret_setting(name: str, value: str) -> bool:
    words = _words(name)
    is_named = _PASSWORD_NAME.search(words) or (_SECRET_NAME.search(words) and not _is_data(words, value))
    return bool(is_named) and not (
        _HOLDS_NONE.search(words) or _PLAIN_VALUE.fullmatch(value) or _KEY_FILE.fullmatch(value)
    )


def _is_data(words: str, value: str) -> bool:
    """Whether this is a size, a sort key or the like, whatever its name may suggest."""
    if _SIZE.fullmatch(value):
        return True
    is_random = any(not (word.isalpha() or word.isdigit()) for word in _LONG_WORD.findall(value))
    return not is_random and not _SECRET_NAME.search(_DATA_NAME.sub("", words))


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|-", "_", name).lower()
