"""Bytes and files to records."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from smc_stream.formats.messages import Decoded, Message, decode
from smc_stream.formats.problems import MAX_MESSAGE_BYTES
from smc_stream.formats.routing import route

if TYPE_CHECKING:
    from smc_stream.formats.files import read_files
    from smc_stream.formats.spectra import SpectraTable, read_spectra

__all__ = [
    "MAX_MESSAGE_BYTES",
    "Decoded",
    "Message",
    "SpectraTable",
    "decode",
    "read_files",
    "read_spectra",
    "route",
]

# File readers need Arrow, which a service that only decodes messages should not wait for.
_LAZY = {"read_files": "files", "read_spectra": "spectra", "SpectraTable": "spectra"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
