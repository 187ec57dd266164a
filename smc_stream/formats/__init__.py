"""Bytes and files to records."""

import lazy_loader

# The exports are listed in __init__.pyi and load on first use, so decoding messages never imports Arrow.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
