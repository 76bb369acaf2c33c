"""Claude on Amazon Bedrock."""

import configparser
import contextlib
import os
import re
from typing import Any
from urllib.parse import quote

from pi_core.ai.endpoint import Endpoint, Headers, HttpRequest
from pi_core.ai.errors import ProviderError
from pi_core.ai.model import ANTHROPIC_VERSION
from pi_core.errors import ConfigError
from pi_core.models.clouds.cloud import (
    Cloud,
    CloudCredentials,
    CloudRoute,
    Deployment,
    binding_of,
    require,
)
from pi_core.models.providers import MESSAGES

EXTRA = "bedrock"
OLD_VERSION = "bedrock-2023-05-31"  # the only one that Claude takes there before 4.7
_KEY_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_FIX = "Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_BEARER_TOKEN_BEDROCK."


def _route(model: Deployment) -> CloudRoute:
    if not model.is_claude and not (model.id.startswith("arn:") and model.family is None):
        raise ConfigError(
            f"On Amazon Bedrock pi runs only Claude, and {model.id!r} is not one of its ids. "
            "`pi models bedrock` lists them."
        )
    region = _region(model)
    domain = "amazonaws.com.cn" if region.startswith("cn-") else "amazonaws.com"
    moved = model.variable("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "ANTHROPIC_BEDROCK_BASE_URL")
    is_old = not model.family or "xhigh" not in model.family.levels  # that level came with Claude 4.7
    endpoint = Endpoint(
        model.base_url or moved or f"https://bedrock-runtime.{region}.{domain}",
        path=f"/model/{quote(model.id, safe=':')}/invoke-with-response-stream",
        fields={
            "model": None,
            "stream": None,
            "anthropic_version": OLD_VERSION if is_old else ANTHROPIC_VERSION,
        },
        headers_in_body={"anthropic-beta": "anthropic_beta"},
    )
    compat = {} if region.startswith("us-gov-") else binding_of(model.family)
    compat["supportsEagerToolInputStreaming"] = not is_old
    return CloudRoute(MESSAGES, endpoint, region, compat=compat, library=("botocore.eventstream", EXTRA))


def _region(model: Deployment) -> str:
    in_arn = re.match(r"arn:[\w-]+:bedrock:([a-z0-9-]+):", model.id)
    in_url = re.search(r"bedrock-runtime(?:-fips)?\.([a-z0-9-]+)\.", model.base_url)
    if named := in_arn or in_url:
        return named[1]
    usual = "eu-central-1" if model.id.startswith("eu.") else "us-east-1"
    return model.label("AWS_REGION", "AWS_DEFAULT_REGION") or _profiles_region(model) or usual


def _profiles_region(model: Deployment) -> str:
    """Read without botocore, whose import would delay the start and every listing."""
    profile, parser = model.variable("AWS_PROFILE") or "default", configparser.RawConfigParser(strict=False)
    with contextlib.suppress(configparser.Error, UnicodeError):
        parser.read(os.path.expanduser(model.variable("AWS_CONFIG_FILE") or "~/.aws/config"))
    sections = (f"profile {profile}", profile)
    regions = (parser.get(section, "region", fallback="") for section in sections)
    return next((region for region in regions if re.fullmatch(r"[a-z0-9-]+", region)), "")


class AwsCredentials(CloudCredentials):
    advice = (
        "pi uses your AWS credentials. Renew them, as with `aws sso login`, "
        "or check that they may use this model."
    )
    _renewing: Any = None  # credentials that botocore replaces before they expire

    def authorize(self, request: HttpRequest, body: bytes, audience: str) -> Headers:
        signing, requests = require("botocore.auth", EXTRA), require("botocore.awsrequest", EXTRA)
        keys = self._keys()
        for secret in (keys.access_key, keys.secret_key, keys.token):
            self.note_secret(secret)
        # A proxy may change the other headers, so they are not signed.
        headers = {name: value for name, value in request.headers.items() if _is_signed(name)}
        signed = requests.AWSRequest(request.method, request.url, headers, body)
        signing.SigV4Auth(keys, "bedrock", audience).add_auth(signed)
        return {name.lower(): value for name, value in signed.headers.items()}

    def are_stale(self, error: ProviderError) -> bool:
        return error.status == 403 and bool(re.search(r"(?i)expired|security token", str(error)))

    def forget(self) -> None:
        self._renewing = None

    def _keys(self) -> Any:
        """Fixed keys are read for each request, since a sign-in tool may have rewritten their file."""
        kinds, errors = require("botocore.credentials", EXTRA), require("botocore.exceptions", EXTRA)
        key_id, secret, token = map(self.saved.get, _KEY_VARIABLES)
        if key_id and secret:
            return kinds.ReadOnlyCredentials(key_id, secret, token)
        try:
            found = self._renewing or self._search()
            if found is None:
                raise ProviderError(f"Amazon Bedrock found no AWS credentials. {_FIX}", "auth")
            self._renewing = found if isinstance(found, kinds.RefreshableCredentials) else None
            return found.get_frozen_credentials()
        except (errors.ConnectionError, errors.HTTPClientError):  # their texts may hold a secret URL
            raise ProviderError(
                "The service that issues AWS credentials did not answer.", "transient"
            ) from None
        except (errors.BotoCoreError, errors.ClientError, RuntimeError, OSError, ValueError) as error:
            self.forget()
            text = (
                f"Cannot get AWS credentials: {str(error).strip()}. Sign in again, as with `aws sso login`."
            )
            raise ProviderError(text, "auth") from None

    def _search(self) -> Any:
        return (
            require("botocore.session", EXTRA)
            .Session(profile=self.saved.get("AWS_PROFILE"))
            .get_credentials()
        )


def _is_signed(header: str) -> bool:
    return header in ("host", "content-type") or header.startswith("x-amz")


BEDROCK = Cloud(_route, AwsCredentials)
