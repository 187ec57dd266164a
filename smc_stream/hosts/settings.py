"""Connections and secrets: `SMC_NAME` holds a value, or `SMC_NAME_FILE` names a file that does."""

import os
from pathlib import Path
from urllib.parse import unquote, urlsplit

from smc_stream.errors import InputError
from smc_stream.sinks.notifications import Alertmanager, Receiver, Webhook

_secrets: set[str] = set()


def setting(name: str, default: str = "") -> str:
    """The value of `SMC_{name}`. An empty one counts as not set."""
    value, path = os.environ.get(f"SMC_{name}"), os.environ.get(f"SMC_{name}_FILE")
    if value and path:
        raise InputError(f"set SMC_{name} or SMC_{name}_FILE, not both")
    if not path:
        return value or default
    try:
        return Path(path).read_text(encoding="utf-8-sig").strip() or default
    except (OSError, UnicodeError) as error:
        raise InputError(f"SMC_{name}_FILE: cannot read {path}: {type(error).__name__}") from None


def number(name: str, default: int, *, least: int = 1, most: int = 2**31 - 1) -> int:
    text = setting(name, str(default))
    if not (text.isdecimal() and least <= int(text) <= most):
        raise InputError(f"SMC_{name} is {text!r}; it must be a whole number from {least} to {most}")
    return int(text)


def secret(name: str) -> str:
    """A setting that `redact`, and so every log line, hides from now on."""
    if value := setting(name):
        _secrets.add(value)
    return value


def url(name: str, default: str = "") -> str:
    """An HTTP address. A password in it is a secret."""
    if not (value := setting(name, default)):
        return ""
    try:
        parts = urlsplit(value)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise InputError(f"SMC_{name} must be an address such as https://host:port")
    if parts.password:
        _secrets.update((parts.password, unquote(parts.password)))
    return value


def redact(text: str) -> str:
    for value in sorted(_secrets, key=len, reverse=True):
        text = text.replace(value, "***")
    return text


def receivers() -> list[Receiver]:
    """Whoever is to be told about alerts."""
    return [
        kind(address, secret(f"{name}_TOKEN"), setting(f"{name}_CA"))
        for name, kind in (("ALERTMANAGER", Alertmanager), ("WEBHOOK", Webhook))
        if (address := url(f"{name}_URL"))
    ]
