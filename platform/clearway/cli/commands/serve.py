"""`clearway serve`."""

import os
import signal
import sys
import time
from contextlib import redirect_stdout, suppress
from typing import Annotated

import typer

from clearway.cli.device_option import Device
from clearway.cli.output import JsonFlag, emit


def command(
    file: Annotated[
        str | None, typer.Argument(help="The cameras, in YAML. Without it, only POST /restore.")
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8090,
    host: Annotated[
        str, typer.Option(help="Any address but loopback needs CLEARWAY_TOKEN.")
    ] = "127.0.0.1",
    model: Annotated[str | None, typer.Option(help="In place of the file's `model`.")] = None,
    device: Device = None,
    as_json: JsonFlag = False,
) -> None:
    """Restore live cameras, and photos over HTTP, until Ctrl-C."""
    from clearway.serving.settings import read_settings
    from clearway.workflows.serve import serving

    settings, stdout = read_settings(file, model), sys.stdout
    with suppress(KeyboardInterrupt), serving(settings, host, port, device) as (url, health):
        from clearway.video.signals import one_interrupt

        signal.signal(signal.SIGTERM, signal.SIG_DFL)  # Ray sets a handler of its own.
        with one_interrupt(signal.SIG_DFL):
            text = f"Serving at {url}. Ctrl-C stops."
            with redirect_stdout(stdout):  # Ray's session sends it to stderr.
                emit({"url": url, "cameras": list(settings.cameras)}, text, as_json)
            while True:
                health.report()
                time.sleep(0.5)
    # All is saved. A hung camera's thread may still be in FFmpeg, and crash Python's own exit.
    sys.stderr.flush()
    os._exit(0)
