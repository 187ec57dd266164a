"""Options that several commands share."""

from pathlib import Path

import click

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

config = click.option("--config", type=FILE, envvar="SMC_CONFIG", help="The farm.toml to use.")
time_zone = click.option("--time-zone", help="The zone of times that name none, such as Europe/Berlin.")
