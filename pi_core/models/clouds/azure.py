"""GPT, Claude and other models on Azure."""

import logging
import re
import time
from typing import Any
from urllib.parse import quote, urlsplit

from pi_core.ai.endpoint import Endpoint, Headers, HttpRequest, key_header
from pi_core.ai.errors import ProviderError
from pi_core.errors import ConfigError
from pi_core.models.clouds.cloud import Cloud, CloudCredentials, CloudRoute, Deployment, binding_of, require
from pi_core.models.models_file import checked_url
from pi_core.models.providers import CHAT, MESSAGES, RESPONSES

EXTRA = "azure"
OPENAI_SCOPE = "https://cognitiveservices.azure.com/.default"
FOUNDRY_SCOPE = "https://ai.azure.com/.default"
RENEWAL_SECONDS = 300  # before a token expires
_AZURE_HOST = r"([\w-]+)\.(openai|cognitiveservices|(services\.)?ai)\.azure\.com"


def _openai_route(model: Deployment) -> CloudRoute:
    url = _account_url(model, "AZURE_OPENAI_BASE_URL", "AZURE_OPENAI_RESOURCE_NAME", "openai.azure.com")
    parts = urlsplit(url)
    at_azure = re.fullmatch(_AZURE_HOST, parts.hostname or "")
    if model.is_claude:
        root = url.partition("?")[0].removesuffix("/v1").removesuffix("/openai")
        root = f"https://{at_azure[1]}.services.ai.azure.com" if at_azure else root
        return _claude_route(model, f"{root}/anthropic")
    if at_azure and parts.path in ("", "/openai", "/openai/responses", "/openai/v1/responses"):
        url = f"{parts.scheme}://{parts.netloc}/openai/v1"  # the portal shows each of those forms
    api = CHAT if model.api == CHAT else RESPONSES
    version = model.variable("AZURE_OPENAI_API_VERSION")
    if version and api == RESPONSES and "?" not in url:
        root = re.sub(r"(?<=/openai)/v1$", "", url) if version[0].isdigit() else url  # dates predate /v1
        url = f"{root}?api-version={quote(version)}"
    endpoint = Endpoint(url, fields={"model": _deployment_name(model)})
    return CloudRoute(api, endpoint, OPENAI_SCOPE, ("api-key",), {"maxTokensField": "max_completion_tokens"})


def _foundry_route(model: Deployment) -> CloudRoute:
    url = _account_url(
        model, "ANTHROPIC_FOUNDRY_BASE_URL", "ANTHROPIC_FOUNDRY_RESOURCE", "services.ai.azure.com"
    )
    parts = urlsplit(url)
    if re.fullmatch(_AZURE_HOST, parts.hostname or ""):
        url = f"{parts.scheme}://{parts.netloc}/anthropic"
    return _claude_route(model, url)


def _claude_route(model: Deployment, url: str) -> CloudRoute:
    endpoint = Endpoint(url, fields={"model": _deployment_name(model)})
    return CloudRoute(MESSAGES, endpoint, FOUNDRY_SCOPE, ("x-api-key", "api-key"), binding_of(model.family))


def _account_url(model: Deployment, url_variable: str, name_variable: str, domain: str) -> str:
    """`models.json` wins over the variables, since a key in it is meant for the address beside it."""
    if model.base_url:
        return model.base_url
    if url := model.variable(url_variable):
        return checked_url(url, url_variable)
    if resource := model.label(name_variable):
        return f"https://{resource}.{domain}"
    raise ConfigError(f"Azure needs the address of your resource. Set {name_variable} or {url_variable}.")


def _deployment_name(model: Deployment) -> str:
    pairs = (pair.partition("=") for pair in model.variable("AZURE_OPENAI_DEPLOYMENT_NAME_MAP").split(","))
    return {id.strip(): name.strip() for id, _, name in pairs}.get(model.id) or model.id


class EntraCredentials(CloudCredentials):
    advice = "pi uses your Entra ID. Renew it with `az login`, or check that it has a role on this resource."
    _tokens: dict[str, Any] | None = None  # by scope; kept here, since the Azure CLI's are not cached

    def authorize(self, request: HttpRequest, body: bytes, audience: str) -> Headers:
        tokens = self._tokens = self._tokens or {}
        if audience not in tokens or tokens[audience].expires_on - time.time() < RENEWAL_SECONDS:
            tokens[audience] = self._new_token(audience)
            self.note_secret(tokens[audience].token)
        return key_header(tokens[audience].token)

    def forget(self) -> None:
        self._tokens = None

    def _new_token(self, scope: str) -> Any:
        try:
            identity, errors = require("azure.identity", EXTRA), require("azure.core.exceptions", EXTRA)
        except ProviderError as error:
            text = f"Azure has no key. Set the resource's key, or use Entra ID. {error}"
            raise ProviderError(text, "auth") from None
        if not (logger := logging.getLogger("azure")).handlers:
            logger.addHandler(logging.NullHandler())  # else its warnings are printed over the chat
        saved = [self.saved.get(f"AZURE_{name}") for name in ("TENANT_ID", "CLIENT_ID", "CLIENT_SECRET")]
        try:
            chain = (
                identity.ClientSecretCredential(*saved) if all(saved) else identity.DefaultAzureCredential()
            )
            with chain:
                return chain.get_token(scope)
        except (errors.AzureError, ValueError) as error:
            text = f"Azure has no key, and Entra ID gave no token. Set the key, or run `az login`. {error}"
            raise ProviderError(text, "auth") from None


AZURE = Cloud(_openai_route, EntraCredentials)
FOUNDRY = Cloud(_foundry_route, EntraCredentials)
