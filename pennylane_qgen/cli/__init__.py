"""The ``qgen`` command. Everything heavy is imported on use, so that ``--help`` is instant."""

import typer

from .._garbage import collect_rarely
from . import audit, check_device, compare, predict, randomize, reproduce, train, zoo

app = typer.Typer(
    help="Does a quantum model learn, or only memorize?",
    callback=collect_rarely,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

app.command()(audit.audit)
app.command()(compare.compare)
app.command()(randomize.randomize)
app.command()(reproduce.reproduce)
app.command()(train.train)
app.command()(predict.predict)
app.command()(zoo.zoo)
app.command()(check_device.check_device)
