"""Whether a named value is a secret, and whether it can be told from ordinary text without its name."""

import re
from collections.abc import Iterator
from urllib.parse import unquote, urlsplit

from msgspec import Struct

# One of these among a name's words means a secret, whatever the value looks like.
_STRONG_WORD = r".*(secret|password|passwd|passphrase|token|credential|apikey|privatekey)s?"
_STRONG_WORD += r"|(ssh|db|pg|smtp|mysql)?pass|pwd|pw|pat"
_SECRET_NAMES = r"BW_SESSION|OP_SESSION_\w+|BUNDLE_(?!BUILD|MIRROR|LOCAL|GEM__)\w+__\w+"
# These also name ordinary things, such as a sort key.
_WEAK_WORD = r".*key|keys|auth|authorization|salt|cookie|dsn|webhook|signature"
# A last word that makes the value something about a secret, as in TOKEN_URL or AUTH_USER_MODEL.
_ABOUT_WORDS = """
    algorithm audience backend backends class cmd command count days dir domain enabled endpoint env expiry
    field file header helper host id issuer length lifetime limit method minutes mode model name path port
    prefix program provider region scheme scope seconds size sock store timeout ttl type uri url user username
    var version arn expiration in providers ref route source
"""
_TOKEN_SHAPE = (
    r"(gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|[sr]k_(live|test)_|sk-|npm_|pypi-|hf_|AIza)[\w-]{20,}"
    r"|(AKIA|ASIA)[A-Z0-9]{16}|eyJ[\w-]+\.eyJ[\w-]+\.[\w-]+|(?s:-----BEGIN [A-Z ]*PRIVATE KEY.*)"
)
_NO_VALUE = (
    r"(?i:true|false|yes|no|on|off|null|none|nil)|\$[A-Z_\d]+|\$[a-z_]+|[$#]?\{.*\}|\$\(.*|<.*>"
    r"|%(\(\w+\))?\w*s|[\[{(|>]?"
)
_PATH = r"(\.{0,2}|~|\$\w+)/[\w./@ -]*|[\w./-]+\.(json|pem|key|p12|jks|txt|ya?ml)"
_WORDS = r"[A-Za-z]+\d{0,4}([._ /:-][A-Za-z]+\d{0,4}|[._-]\d{1,4})*"
_IDENTIFIER = r"[A-Za-z_]+(\.[A-Za-z_]+)+|[a-z]+([_/-][a-z]+){1,2}"  # more words may be a passphrase
_PLACEHOLDER = r"(?i)your|change.?(me|this|it)|example|placeholder|replace|dummy\b|x{4}|\*{4}"
_SECRET_QUERY = r"(?i)[?&;][\w-]*(?:token|key|secret|password|pwd|sig|signature)=([^&;\s#]+)"
# The user and the password; a token may stand alone in the user's place.
URL_CREDENTIALS = r"://(?:[^/:@\s\"']*:(?!\d+[?#]))?(?P<secret>[^/\s\"']+)@(?P<host>[^/@\s\"']*)"
_JSON_MEMBER = r'"([^"\\]{1,100})"\s*:\s*"((?:[^"\\]|\\.)*)"'
# In connection strings that are no URLs, and in headers.
_INNER_SECRET = (
    r"(?i)(?:^|[;\s])(?:password|pwd|accountkey)=([^;\s]+)|^[\w.-]+:(\S+)@(?:tcp|unix)\("
    r"|authorization[=:] ?(?:bearer|basic)(?: |%20)([\w.+/=-]+)"
)
_LOOPBACK = r"(?:[\w.-]+\.)?localhost|127(?:\.\d+){3}|::1|0\.0\.0\.0"
LONG = 12
SHORTEST_DISTINCTIVE = 8


class Secret(Struct, frozen=True):
    name: str
    value: str

    @property
    def is_distinctive(self) -> bool:
        """If not, it could be an ordinary word or name, and is masked only beside its own name."""
        value = self.value
        if looks_random(value):
            return True
        if len(value) < SHORTEST_DISTINCTIVE or re.search(_PLACEHOLDER, value):
            return False
        if len(value) >= LONG:
            return not re.fullmatch(_IDENTIFIER, value)
        return not (value.isdigit() or re.fullmatch(_WORDS, value))


def looks_random(value: str) -> bool:
    """Whether it holds a long run in which letters and digits take turns, as no name's do."""
    runs = re.findall(r"[A-Za-z0-9]{20,}", value)
    return any(len(re.findall(r"\d+", run)) > 1 for run in runs)


def is_loopback(url: str) -> bool:
    """For a URL or another connection string. A URL that names no host is for a local socket."""
    if not is_url(url):
        local = rf"(?i)@unix\(|(?:@tcp\(|\b(?:host|server|data source)=)(?:{_LOOPBACK})(?![\w.-])"
        return re.search(local, url) is not None
    try:
        host = urlsplit(url.removeprefix("jdbc:")).hostname or "localhost"
    except ValueError:
        return False
    return re.fullmatch(_LOOPBACK, host) is not None


def is_url(value: str) -> bool:
    return re.match(r"[\w+:.-]+://", value) is not None


def secrets_in(name: str, value: str, *, trust_randomness: bool = False) -> Iterator[Secret]:
    """The secret parts of a value. With `trust_randomness`, it need not have a telling name."""
    value = value.strip()
    if inner := list(_inner_secrets(value)):
        yield from (Secret(name, part) for part in inner)
    elif _is_secret(name, value) or (trust_randomness and looks_random(value) and not _is_path(value)):
        yield Secret(name, value)
        # A key of many lines is shown with any line ending, and a header's token without its scheme.
        parts = re.split(r"\n|\\n|^(?:Bearer|Basic|token) ", value)
        if len(parts) > 1:
            yield from (
                Secret(name, p.strip()) for p in parts if len(p) >= LONG and not p.startswith("-----")
            )


def _inner_secrets(value: str) -> Iterator[str]:
    if value.startswith("{"):
        for member in re.findall(_JSON_MEMBER, value):
            yield from (secret.value for secret in secrets_in(*member))
    elif "://" in value:
        yield from _url_secrets(value)
    if "=" in value or ":" in value:
        found = map("".join, re.findall(_INNER_SECRET, value))
        yield from (secret for secret in found if not re.fullmatch(_NO_VALUE, secret))


def _url_secrets(value: str) -> Iterator[str]:
    for match in re.finditer(URL_CREDENTIALS, value):
        has_password = match.start("secret") > match.start() + len("://")
        if (has_password or looks_random(match["secret"])) and not re.fullmatch(_NO_VALUE, match["secret"]):
            yield from dict.fromkeys((match["secret"], unquote(match["secret"])))
    yield from (found for found in re.findall(_SECRET_QUERY, value) if not re.fullmatch(_NO_VALUE, found))


def _is_secret(name: str, value: str) -> bool:
    if re.fullmatch(_TOKEN_SHAPE, value):
        return True
    if re.fullmatch(_NO_VALUE, value) or _is_path(value):
        return False
    if re.fullmatch(_SECRET_NAMES, name):
        return True
    words: list[str] = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    is_strong = any(re.fullmatch(_STRONG_WORD, word) for word in words)
    if not (is_strong or any(re.fullmatch(_WEAK_WORD, word) for word in words)):
        return False
    if is_url(value) or words[-1] in _ABOUT_WORDS.split():
        return is_url(value) and looks_random(value)  # a webhook's address is its key
    if value.isdigit() and len(value) < LONG:
        return words[-1].startswith("pass") or words[-1].endswith("password")  # MAX_TOKENS is a number too
    return is_strong or words[-2:] == ["api", "key"] or not re.fullmatch(_WORDS, value)


def _is_path(value: str) -> bool:
    """A key in base64 may begin with a slash too."""
    return re.fullmatch(_PATH, value) is not None and ("." in value or not looks_random(value))
