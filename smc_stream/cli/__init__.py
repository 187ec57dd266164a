"""The `smc-stream` command. Its modules import heavy libraries inside their commands, so help is instant."""

import importlib
import os
import pkgutil
from typing import Any

import click

from smc_stream.errors import SmcError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SmcError as error:
            raise click.ClickException(str(error)) from None


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="smc-stream")
def main() -> None:
    """Soil moisture estimates, forecasts and dry-soil alerts from spectra, probes and weather."""
    # The matrices here are small, so BLAS threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


for _module in pkgutil.iter_modules(__path__):
    for _command in getattr(importlib.import_module(f"{__name__}.{_module.name}"), "COMMANDS", ()):
        main.add_command(_command)
