"""Errors that a user can act on."""


class SmcError(Exception):
    """Commands print its message, which names the cause and the place, without a traceback."""


class InputError(SmcError, ValueError):
    """A file, message or setting that cannot be used as it is."""
