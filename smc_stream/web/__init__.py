"""The embedded host's page."""

from smc_stream.web.server import routes

__all__ = ["routes"]
