"""What each cloud provides: a route to each model, and credentials to use when there is no key."""

import importlib
import re
from collections.abc import Callable, Mapping
from types import ModuleType

from msgspec import Struct, field

from pi_core.ai.endpoint import Endpoint, Headers, HttpRequest
from pi_core.ai.errors import ProviderError
from pi_core.ai.messages import Json
from pi_core.errors import ConfigError
from pi_core.models.families import Family
from pi_core.models.providers import MESSAGES
from pi_core.system.imports import importing


class CloudCredentials:
    """A cloud's usual chain of credentials. Its methods block, and raise `ProviderError`."""

    advice = ""  # for when they are missing or refused

    def __init__(self, saved: Mapping[str, str], note_secret: Callable[[str | None], None]) -> None:
        self.saved = saved  # the variables in `auth.json`, which the cloud's library cannot see
        self.note_secret = note_secret

    def authorize(self, request: HttpRequest, body: bytes, audience: str) -> Headers:
        """The headers that prove who sends this request."""
        raise NotImplementedError

    def are_stale(self, error: ProviderError) -> bool:
        """For a cloud that says so with another status than 401."""
        return False

    def forget(self) -> None:
        """The server refused them, so look for them again."""
        raise NotImplementedError


class Deployment(Struct):
    """What is known about a model before its address is."""

    id: str
    family: Family | None
    api: str | None  # as written or listed
    base_url: str  # as written
    env: Mapping[str, str]
    has_key: bool

    @property
    def is_claude(self) -> bool:
        return self.api == MESSAGES or bool(self.family and self.family.api == MESSAGES)

    def variable(self, *names: str) -> str:
        """The value of the first of these that is set."""
        return next((value for name in names if (value := self.env.get(name, "").strip())), "")

    def label(self, *names: str) -> str:
        """A variable that becomes part of an address, where another character could change the host."""
        for name in names:
            if not re.fullmatch(r"[A-Za-z0-9-]*", self.variable(name)):
                raise ConfigError(f"{name} must be a plain name of letters, digits and dashes.")
        return self.variable(*names)


class CloudRoute(Struct):
    api: str
    endpoint: Endpoint
    audience: str = ""  # what credentials are valid for: a region on AWS, a scope on Azure
    key_headers: tuple[str, ...] = ("authorization",)  # none if this route takes no key
    compat: Json = field(default_factory=dict)
    library: tuple[str, str] | None = None  # the arguments of `require`, if even a key needs a library


class Cloud(Struct):
    route: Callable[[Deployment], CloudRoute]  # raises `ConfigError` if the account's address is not set
    credentials: type[CloudCredentials]


def require(module: str, extra: str) -> ModuleType:
    """Import a library that only one of pi's extras installs."""
    try:
        with importing(module):
            return importlib.import_module(module)
    except ImportError:
        text = f'This needs the Python module {module}. Install pi with its "{extra}" extra.'
        raise ProviderError(text, "invalid") from None


def binding_of(family: Family | None) -> Json:
    """Without this feature, Claude refuses a history that compaction has edited."""
    return {"supportsThinkingBinding": True} if family and "supportsThinkingBinding" in family.compat else {}
