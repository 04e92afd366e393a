import signal
from contextlib import suppress
from typing import Annotated

import typer

from clearway.cli.output import JsonFlag, emit

READY = """\
A Ray head is running until Ctrl-C. In another terminal:
  ray job submit -- python jobs/train.py
Dashboard: {dashboard} (`ray get-auth-token` prints the token that it asks for)"""


def command(
    port: Annotated[int, typer.Option(min=1, max=65535, help="Ray's own port.")] = 6379,
    dashboard_port: Annotated[
        int, typer.Option(min=1, max=65535, help="The port of the dashboard and of jobs.")
    ] = 8265,
    cpus: Annotated[int | None, typer.Option(min=1, help="Default: all.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Run a Ray head on this machine, for `ray job submit`."""
    from clearway.cluster.head import HOST, local_head

    result = {"address": f"{HOST}:{port}", "dashboard": f"http://{HOST}:{dashboard_port}"}
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), local_head(port, dashboard_port, cpus) as head:
        emit(result, READY.format(**result), as_json)
        head.watch()
