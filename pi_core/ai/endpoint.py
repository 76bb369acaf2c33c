"""Where a model is served and how a request proves who sends it, apart from the request's format."""

from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

from msgspec import Struct, field

from pi_core.ai.errors import ProviderError
from pi_core.ai.messages import Json

Headers = dict[str, str]  # with names in lower case
HTTP_UNAUTHORIZED = 401


class HttpRequest(Struct):
    """A request as it is about to leave. Only `headers` may be changed."""

    method: str
    url: str
    headers: Headers
    read_body: Callable[[], Awaitable[bytes]]


class Auth:
    """Sends nothing. A subclass overrides what it needs, and raises `ProviderError` to fail."""

    async def headers(self) -> Headers:
        """Asked before each request, so this is the place to replace a token that has expired."""
        return {}

    async def sign(self, request: HttpRequest) -> None:
        """Sees the finished request, after every hook, and may add headers to it."""

    def shape(self, body: Json) -> Json:
        """Fit the body, as yet without its turns, to what these credentials may send."""
        return body

    def uses_plan(self) -> bool:
        """Whether a subscription pays, for which the server has other rules than for a key."""
        return False

    def is_refused(self, error: ProviderError) -> bool:
        """Whether new credentials could cure this."""
        return error.status == HTTP_UNAUTHORIZED

    async def renew(self) -> bool:
        """The credentials were refused. True if there are new ones, which get one more try."""
        return False

    def advice(self) -> str:
        """What the user can do about refused credentials that are no key."""
        return ""

    def warning(self) -> str:
        """What the user should know before a request is paid for in this way."""
        return ""


class ApiKey(Auth):
    """A fixed key: a bearer token, or the value of another header."""

    def __init__(self, key: str, header: str = "authorization") -> None:
        self._headers = key_header(key, header)

    async def headers(self) -> Headers:
        return dict(self._headers)


def key_header(key: str, header: str = "authorization") -> Headers:
    return {header.lower(): f"Bearer {key}" if header.lower() == "authorization" else key}


class Endpoint(Struct):
    """All but `url` and `auth` is for hosts that serve a known format in their own frame, as clouds do."""

    url: str = ""  # the API's paths are added to it; a query in it goes with every request
    auth: Auth = field(default_factory=Auth)
    path: str | None = None  # takes the place of the API's own
    fields: Json = field(default_factory=dict)  # laid over the body's; `None` removes one
    # Headers with commas between their values that the host reads from the body, and the field for each.
    headers_in_body: dict[str, str] = field(default_factory=dict)

    @property
    def base_url(self) -> str:
        """`url` without its query."""
        return self.url.partition("?")[0].rstrip("/")

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    def address_for(self, usual: str) -> str:
        """Where a request really goes that the API would send to `usual`."""
        place, _, own_query = usual.partition("?")
        if self.path is not None:
            place = self.base_url + self.path
        query = "&".join(filter(None, (own_query, self.url.partition("?")[2])))
        return f"{place}?{query}" if query else place

    def frame(self, body: Json) -> Json:
        body = self.auth.shape(body)
        removed = {name for name, value in self.fields.items() if value is None}
        return {name: value for name, value in (body | self.fields).items() if name not in removed}
