"""Runs a command from this checkout's code, which under `--working-dir` is the uploaded copy."""

import sys
from pathlib import Path


def launch(verb: str) -> None:
    jobs = Path(__file__).resolve().parent
    # This folder goes: its file names would shadow packages such as `evaluate`.
    rest = [entry for entry in sys.path if Path(entry).resolve() != jobs]
    sys.path[:] = [str(jobs.parent / "platform"), str(jobs.parent / "models"), *rest]
    from clearway.cli.app import main

    main([verb, *sys.argv[1:]])
