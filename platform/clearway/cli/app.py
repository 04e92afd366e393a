"""Builds the command line from the modules in `commands`, and reports errors."""

import atexit
import gc
import importlib
import io
import os
import pkgutil
import sys

import typer

import clearway
from clearway.cli import commands, network_option
from clearway.runtime.storage import redact


def build_app() -> typer.Typer:
    app = typer.Typer(
        description=clearway.__doc__,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(lambda: None)
    for module in pkgutil.iter_modules(commands.__path__):
        command = importlib.import_module(f"{commands.__name__}.{module.name}").command
        if module.name in network_option.COMMANDS:
            command = network_option.with_network_option(command)
        app.command(module.name)(command)
    return app


def _spare_last_collection() -> None:
    """It takes half a second with torch. But without it, Triton lists its objects as leaks."""
    if "triton" not in sys.modules:
        gc.freeze()


def main(arguments: list[str] | None = None) -> None:
    atexit.register(_spare_last_collection)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build_app()(arguments, prog_name="clearway")
    except clearway.ClearwayError as error:
        print(f"error: {redact(str(error))}", file=sys.stderr)
        sys.exit(1)
