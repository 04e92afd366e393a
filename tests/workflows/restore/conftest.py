import json

import pytest

from clearway.cli.app import build_app


@pytest.fixture
def restore(tmp_path, monkeypatch, capfd):
    """The command, in this process and in `tmp_path`. Gives its JSON result."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, model="clahe"):
        capfd.readouterr()
        command = ["restore", *map(str, arguments), "--model", model, "--json"]
        status = build_app()(command, standalone_mode=False)
        result = json.loads(capfd.readouterr().out)
        assert bool(status) == bool(result["failed"])
        return result

    return run
