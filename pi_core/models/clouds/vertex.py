"""Gemini and Claude on Google's Vertex AI."""

import contextlib
import functools
import os
import re
import warnings
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from pi_core.ai.endpoint import Endpoint, Headers, HttpRequest, key_header
from pi_core.ai.errors import ErrorKind, ProviderError
from pi_core.ai.messages import Json
from pi_core.ai.model import ANTHROPIC_VERSION
from pi_core.errors import ConfigError
from pi_core.models.clouds.cloud import (
    Cloud,
    CloudCredentials,
    CloudRoute,
    Deployment,
    binding_of,
)
from pi_core.models.providers import GEMINI, GOOGLE_PROJECTS, MESSAGES
from pi_core.system.imports import importing

SCOPE = "https://www.googleapis.com/auth/cloud-platform"
TOKEN_SECONDS = 30
_FILE_VARIABLE = "GOOGLE_APPLICATION_CREDENTIALS"
_LOCATIONS = ("GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION")
_FIX = f"Run `gcloud auth application-default login`, or set {_FILE_VARIABLE}."


def _route(model: Deployment) -> CloudRoute:
    name = quote(model.id.rpartition("/")[2], safe="@")
    gemini = f"/publishers/google/models/{name}:streamGenerateContent"
    if model.has_key and not model.is_claude:  # a key implies its project
        return CloudRoute(
            GEMINI, Endpoint(_url(model, "global"), path=gemini), key_headers=("x-goog-api-key",)
        )
    # Anthropic's own variables come first for Claude, which is served in fewer regions.
    order = -1 if model.is_claude else 1
    project = model.variable(*GOOGLE_PROJECTS[::order])
    location = model.label(*_LOCATIONS[::order]) or "global"
    if not project:
        other_way = "Claude takes no API key there" if model.is_claude else "or set GOOGLE_CLOUD_API_KEY"
        raise ConfigError(f"Google Vertex AI needs a project. Set GOOGLE_CLOUD_PROJECT ({other_way}).")
    url, place = _url(model, location), f"/projects/{quote(project, safe=':')}/locations/{location}"
    if not model.is_claude:
        return CloudRoute(GEMINI, Endpoint(url, path=place + gemini), key_headers=())
    endpoint = Endpoint(
        url,
        path=f"{place}/publishers/anthropic/models/{name}:streamRawPredict",
        fields={"model": None, "anthropic_version": ANTHROPIC_VERSION},
    )
    return CloudRoute(MESSAGES, endpoint, key_headers=(), compat=binding_of(model.family))


def _url(model: Deployment, location: str) -> str:
    variable = "ANTHROPIC_VERTEX_BASE_URL" if model.is_claude else "GOOGLE_VERTEX_BASE_URL"
    moved = model.base_url or model.variable(variable)
    if moved and "{location}-aiplatform.googleapis.com" not in moved:  # upstream's way to write the usual one
        place, mark, query = moved.replace("{location}", location).partition("?")
        place = place.rstrip("/")
        return (place if re.search(r"/v\d\w*$", place) else f"{place}/v1") + mark + query
    if location == "global":
        return "https://aiplatform.googleapis.com/v1"
    if location in ("us", "eu"):
        return f"https://aiplatform.{location}.rep.googleapis.com/v1"
    return f"https://{location}-aiplatform.googleapis.com/v1"


class GoogleCredentials(CloudCredentials):
    advice = "pi uses your Google credentials. Renew them, or check that they may use this project and model."
    _found: Any = None

    def authorize(self, request: HttpRequest, body: bytes, audience: str) -> Headers:
        with importing("google.auth.transport.requests"):
            from google.auth.transport.requests import Request
        with importing("google.auth"):
            from google.auth import exceptions

        try:
            credentials = self._found = self._found or self._search()
            if not credentials.valid:  # which it stops being some minutes before it expires
                credentials.refresh(functools.partial(Request(), timeout=TOKEN_SECONDS))
        except exceptions.TransportError:
            text = "The service that issues Google's tokens did not answer."
            raise ProviderError(text, "transient") from None
        except (exceptions.GoogleAuthError, ValueError) as error:
            self.forget()
            kind: ErrorKind = "transient" if getattr(error, "retryable", False) else "auth"
            raise ProviderError(f"Cannot get Google credentials: {error.args[0]} {_FIX}", kind) from None
        self.note_secret(credentials.token)
        billed = credentials.quota_project_id
        return key_header(credentials.token) | ({"x-goog-user-project": billed} if billed else {})

    def forget(self) -> None:
        self._found = None

    def _search(self) -> Any:
        with importing("google.auth"):
            import google.auth

        self._note_file(self.saved.get(_FILE_VARIABLE) or os.environ.get(_FILE_VARIABLE))
        with warnings.catch_warnings(action="ignore"):  # its advice would be printed over the chat
            if path := self.saved.get(_FILE_VARIABLE):
                load: Any = google.auth.load_credentials_from_file
                return load(os.path.expanduser(path), scopes=[SCOPE])[0]
            return google.auth.default(scopes=[SCOPE])[0]

    def _note_file(self, path: str | None) -> None:
        """The file may lie in the project, under any name."""
        with contextlib.suppress(OSError, msgspec.DecodeError):
            fields = msgspec.json.decode(Path(path).expanduser().read_bytes(), type=Json) if path else {}
            for name in ("private_key", "refresh_token", "client_secret"):
                for line in str(fields.get(name, "")).splitlines():
                    self.note_secret(None if line.startswith("-----") else line)


VERTEX = Cloud(_route, GoogleCredentials)
