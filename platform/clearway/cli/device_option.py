"""`--device`, for every command that runs a MODEL."""

from typing import Annotated

from typer import Option

Device = Annotated[
    str | None, Option(metavar="NAME", help="cpu, cuda, cuda:N or mps. CUDA if it works.")
]
