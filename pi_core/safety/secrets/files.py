"""The files that hold secrets, and how to find the values in them.

The forms are those that people write, valid or not, so no format's own parser would do. Every form is
tried on every file: a value too many is only masked, and one too few is a leak.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from pi_core.config.files import MAX_FILE_BYTES
from pi_core.config.places import KEY_SUFFIXES, has_secret_name, is_env_file, is_example
from pi_core.safety.secrets.recognition import Secret, looks_random, secrets_in

# Under the home folder. Commands may read these, since their toolchains need them.
HOME_FILES = """
    .npmrc .yarnrc .yarnrc.yml .bunfig.toml .gitconfig .config/git/config .config/pip/pip.conf .pip/pip.conf
    .config/uv/uv.toml .condarc .cargo/config.toml .m2/settings.xml .gradle/gradle.properties .gem/credentials
    .bundle/config .pgpass .my.cnf .cache/huggingface/token .cache/huggingface/stored_tokens
"""
# These mix secrets with everyday settings, so they are read without a question, and masked.
_MIXED_NAMES = (
    r"\.envrc(\..+)?|\.flaskenv|.+\.tfvars(\.json)?|.+\.tfstate(\.backup)?|\.yarnrc(\.yml)?|gradle\.properties"
    r"|(.*[._-])?(secrets?|credentials?)([._-].+)?\.(ya?ml|json|toml|ini|properties|txt)|\.?(secrets|credentials)"
    r"|.*service.?account.*\.json|client_secret.*\.json|local\.settings\.json|auth\.json"
)
_TRANSLATION = r"/(locales?|i18n|l10n|langs?|translations?|messages)/([^/]+/)?[^/]+$"
_NAME = r"(?<![\w.-])([\w.-]{1,100})"
_ASSIGNED = r"""["']?[ \t]*(?::=|=>|[=:])[ \t]*+"""
_FORMS = (
    # In quotes, wherever it stands, as in JSON. Only a key may run over many lines.
    rf'{_NAME}{_ASSIGNED}"((?:[^"\\\n]|\\.)*)"',
    rf"{_NAME}{_ASSIGNED}'([^'\n]*)'",
    rf"""{_NAME}{_ASSIGNED}["']{{1,3}}(-----BEGIN[^"']*)["']""",
    # To the end of the line, which may be commented out, or have an opening quote and no closing one.
    rf"""(?m)^[ \t#;-]*(?:export[ \t]+|//\S+/:)?{_NAME}{_ASSIGNED}(?:["']((?=[^"'\n]*$).*)|(?!["'])(.*))""",
    r"<([\w.-]+)>([^<>\n]+)</",
)
_PRIVATE_KEY = r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----[^-]*(?:-(?!----)[^-]*)*"


def may_hold_secrets(path: str) -> bool:
    name = os.path.basename(path).lower()
    if has_secret_name(name):
        return True
    return bool(re.fullmatch(_MIXED_NAMES, name)) and not (is_example(name) or re.search(_TRANSLATION, path))


def read_secrets(path: str) -> set[Secret]:
    """Empty if the file cannot be read."""
    with suppress(OSError), open(path, "rb") as file:
        # As a command's output would show it, which for UTF-16 is without the NULs.
        text = file.read(MAX_FILE_BYTES).decode(errors="ignore").replace("\0", "").replace("\r", "")
        return set(secrets_of(os.path.basename(path), text.removeprefix("\ufeff")))
    return set()


def secrets_of(file_name: str, text: str) -> Iterator[Secret]:
    is_env = is_env_file(file_name) or file_name.startswith(".envrc")
    for name, value in _pairs(text):
        yield from secrets_in(name, value, trust_randomness=is_env)
    for key in re.findall(_PRIVATE_KEY, text):
        yield from secrets_in("PRIVATE_KEY", key)
    if file_name == ".git-credentials":
        yield from secrets_in("URL", text)
    elif file_name == ".netrc":
        yield from (Secret("password", value) for value in re.findall(r"\bpassword\s+(\S+)", text))
    elif file_name == ".pgpass":
        yield from (
            Secret("PGPASSWORD", line.split(":", 4)[-1]) for line in text.split() if line.count(":") > 3
        )
    elif (
        len(text.split()) == 1
        and (file_name.endswith(KEY_SUFFIXES) or "=" not in text)
        and looks_random(text)
    ):
        yield Secret("KEY", text.strip())


def _pairs(text: str) -> Iterator[tuple[str, str]]:
    for form in _FORMS:
        for name, *values in re.findall(form, text):
            value = "".join(values)
            yield name, re.split(r"\s#", value, maxsplit=1)[0].rstrip(", \t") if len(values) > 1 else value
