"""Where an entry's requests go, and which credentials may go with them."""

import ipaddress
import os
import re
from base64 import b64encode
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlsplit

from bbq_assets.errors import UsageError
from bbq_assets.settings.entry import Entry
from bbq_assets.settings.secrets import (
    SHORTEST_REAL_KEY,
    credentials_in_path,
    expanded,
    referenced_values,
    variable,
)
from bbq_assets.settings.validators import is_url

OPENAI_HOST = "api.openai.com"
OPENAI_URL = f"https://{OPENAI_HOST}/v1"
REDACTED = "[redacted]"
ENTRA_VARIABLE = "AZURE_OPENAI_AD_TOKEN"
_JWT = re.compile(r"eyJ[\w-]+\.[\w-]+\.[\w-]*")  # an Entra token is a JWT, and an Azure key is not
_KEY_HEADERS = ("authorization", "api-key")

# Providers also echo keys half masked, and a proxy may echo a key of its own.
_LOOKS_SECRET = re.compile(
    r"\bsk-[\w*.-]{6,}|(?<![\w-])[\w-]+\*{3,}[\w-]*|(?<=Bearer )[\w.~+/=-]{8,}|(?<=://)[^/\s]+(?=@)"
)


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _address(entry: Entry) -> tuple[str, str | None]:
    """The base URL, and the variable whose key goes there when the entry names none."""
    if entry.base_url:
        return entry.base_url, None
    azure = entry.api_version and _variable("AZURE_OPENAI_ENDPOINT")
    source = "AZURE_OPENAI_ENDPOINT" if azure else "OPENAI_BASE_URL"
    if entry.api_version and not _variable(source):
        raise UsageError(
            "api_version selects Azure OpenAI, which needs an address. "
            "Set base_url or AZURE_OPENAI_ENDPOINT to https://RESOURCE.openai.azure.com."
        )
    url = _variable(source) or OPENAI_URL
    if not is_url(url):
        raise UsageError(f"{source} must be a URL such as http://localhost:8000/v1.")
    if not azure:
        return url, "OPENAI_API_KEY"
    only_token = _variable(ENTRA_VARIABLE) and not _variable("AZURE_OPENAI_API_KEY")
    return url, ENTRA_VARIABLE if only_token else "AZURE_OPENAI_API_KEY"


def pinned_address(entry: Entry) -> dict[str, str | None]:
    """`base_url` and `api_key_env` that keep a stored entry at today's address if the variables change."""
    url, usual = _address(entry)
    parts = urlsplit(url)
    may_hold_secret = (
        parts.username or parts.password or parts.query or parts.fragment or credentials_in_path(parts.path)
    )
    if usual is None or url == OPENAI_URL or may_hold_secret:
        return {}
    keyless = (_is_loopback(parts.hostname or "") or _has_own_key_header(entry)) and not _variable(usual)
    return {"base_url": url, "api_key_env": entry.api_key_env or (None if keyless else usual)}


def _has_own_key_header(entry: Entry) -> bool:
    return not entry.header_variables.keys().isdisjoint(_KEY_HEADERS)


def public_address(entry: Entry) -> str:
    """The base URL as it may be shown and stored, without any secret that a variable gives it."""
    parts = urlsplit(_address(entry)[0])
    secrets = credentials_in_path(parts.path)
    return _at(parts, "/".join(REDACTED if one in secrets else one for one in parts.path.split("/")))


def real_address(entry: Entry) -> str:
    """Where requests go. Its path may hold a secret."""
    parts = urlsplit(_address(entry)[0])
    return _at(parts, str(expanded(parts.path, "base_url")))


def _at(url: SplitResult, path: str) -> str:
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{path.rstrip('/')}"


def is_at(url: str, host: str) -> bool:
    """Whether the URL is at this host or under it, as eu.api.openai.com is under api.openai.com."""
    return f".{urlsplit(url).hostname}".endswith(f".{host}")


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def _routes(entry: Entry, address: str, path: str) -> tuple[str, str]:
    """The base URL of files, batches and models, and the URL to ask at, which Azure may put under a deployment."""
    if not entry.api_version or address.endswith("/v1"):
        return address, f"{address}/{path}"
    resource, _, deployment = address.partition("/openai/deployments/")
    root = f"{resource.removesuffix('/openai')}/openai"
    if path == "responses":
        return root, f"{root}/{path}"
    return root, f"{root}/deployments/{deployment or quote(entry.model, safe='')}/{path}"


def _own_headers(entry: Entry) -> dict[str, str]:
    headers = {}
    for header, name in entry.header_variables.items():
        value = headers[header] = variable(name, f"the header {header}")
        if not (value.isascii() and value.isprintable()):
            raise UsageError(f"{name} must be one line of ASCII, since it is sent as the header {header}.")
    return headers


def _pattern_for(secrets: list[str]) -> re.Pattern[str] | None:
    """Matches each secret as it is, and as JSON or a URL escapes it, even in JSON that is quoted inside JSON."""

    def character(one: str) -> str:
        if one.isalnum():
            return one
        return rf"(?:\\{{0,7}}{re.escape(one)}|(?i:\\{{1,7}}u{ord(one):04x}|%{ord(one):02x}))"

    def whole(secret: str) -> str:
        # A short secret, such as the placeholder key "x", is redacted only as a whole word.
        pattern = "".join(map(character, secret))
        return pattern if len(secret) >= 8 else rf"(?<!\w){pattern}(?!\w)"

    longest_first = sorted(filter(None, set(secrets)), key=len, reverse=True)
    return re.compile("|".join(map(whole, longest_first))) if longest_first else None


def _openai_headers() -> dict[str, str]:
    """The headers, other than the key, that the SDK reads from OpenAI's variables."""
    headers = {
        "openai-organization": _variable("OPENAI_ORG_ID"),
        "openai-project": _variable("OPENAI_PROJECT_ID"),
    }
    return headers | _custom_headers()


def _custom_headers() -> dict[str, str]:
    lines = (line.partition(":") for line in _variable("OPENAI_CUSTOM_HEADERS").split("\n"))
    headers = {name.strip().lower(): value.strip() for name, colon, value in lines if colon}
    headers.pop("content-type", None)  # each call needs its own: an upload is not JSON
    return headers


class Target:
    """An endpoint's URLs, headers and secrets. Raises UsageError if a key is needed and missing."""

    def __init__(self, entry: Entry) -> None:
        url, usual_variable = _address(entry)
        parts = urlsplit(url)
        self.model = entry.model
        self.address = public_address(entry)
        self.api_version, self.azure = entry.api_version, bool(entry.api_version)
        self.query = dict(parse_qsl(parts.query))
        self.api = entry.endpoint_api
        path = "chat/completions" if self.api == "chat" else self.api
        self.root, self.asking_url = _routes(entry, real_address(entry), path)
        self.batch_path = f"/{path}" if self.azure and self.api == "chat" else f"/v1/{path}"

        self.key_variable = entry.api_key_env or usual_variable
        self.key = _variable(self.key_variable) if self.key_variable else ""
        keyless = _is_loopback(parts.hostname or "") or parts.username or _has_own_key_header(entry)
        needs_key = entry.api_key_env or (usual_variable and not keyless)
        if needs_key and not self.key:
            raise UsageError(
                f"{self.key_variable} is not set, and {entry.model} at {self.address} needs it. "
                "Export it, or name the variable that holds the key in api_key_env."
            )
        if not (self.key.isascii() and self.key.isprintable()):
            raise UsageError(f"{self.key_variable} holds a character that no key has. Copy the key again.")

        # The SDK may set these by itself. They are removed, so this address gets only what `headers` holds.
        self.private_headers = {*_KEY_HEADERS, *_openai_headers(), *entry.header_variables}
        self.headers: dict[str, str] = {}
        self.key_is_token = self.key_variable == ENTRA_VARIABLE or bool(_JWT.fullmatch(self.key))
        if self.key and not _has_own_key_header(entry):
            as_bearer = self.key_is_token or not self.azure
            self.headers = {"authorization": f"Bearer {self.key}"} if as_bearer else {"api-key": self.key}
        password = unquote(parts.password or "")
        secrets = [self.key, password, *self.query.values(), *referenced_values(entry.extra_body)]
        secrets += [*referenced_values(parts.path, "base_url"), *credentials_in_path(parts.path)]
        if parts.username:
            login = b64encode(f"{unquote(parts.username)}:{password}".encode()).decode()
            self.headers["authorization"] = f"Basic {login}"
            secrets.append(login)
        # OpenAI's organisation, project and custom headers belong to the address that its variables name.
        usual_address = url == (_variable("OPENAI_BASE_URL") or OPENAI_URL).rstrip("/")
        pinned_to_usual = usual_address and entry.api_key_env == "OPENAI_API_KEY"
        if usual_variable == "OPENAI_API_KEY" or pinned_to_usual:
            self.headers |= {name: value for name, value in _openai_headers().items() if value}
            secrets += _custom_headers().values()
            if not all(value.isascii() for value in self.headers.values()):
                raise UsageError("OPENAI_ORG_ID, OPENAI_PROJECT_ID and OPENAI_CUSTOM_HEADERS must be ASCII.")
        own = _own_headers(entry)
        self.headers |= own
        secrets += [*own.values(), *(value.rpartition(" ")[2] for value in own.values())]  # as after "Bearer"
        self._secrets = _pattern_for(secrets)
        self._long_secrets = _pattern_for([one for one in secrets if len(one) >= SHORTEST_REAL_KEY])

    def redact(self, text: str) -> str:
        """For an error's text: removes every secret of this target, and whatever looks like a key."""
        if self._secrets:
            text = self._secrets.sub(REDACTED, text)
        if len(self.key) >= SHORTEST_REAL_KEY:
            text = re.sub(rf"{re.escape(self.key[:10])}[\w*.-]*", REDACTED, text)
        return _LOOKS_SECRET.sub(REDACTED, text)

    def redact_known(self, text: str) -> str:
        """For a successful response, where `redact` could damage the model's own words."""
        return self._long_secrets.sub(REDACTED, text) if self._long_secrets else text
