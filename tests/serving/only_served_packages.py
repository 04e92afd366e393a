"""`clearway`, as in the `serve` image: no other package can be imported."""

import sys
from importlib.metadata import packages_distributions, requires
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

lines = (Path(__file__).parents[2] / "infra/serve-requirements.txt").read_text().splitlines()
installed, wanted = {"clearway", "setuptools"}, [line for line in lines if line[0] != "#"]
while wanted:
    if (name := canonicalize_name(wanted.pop())) not in installed:
        installed.add(name)
        needs = map(Requirement, requires(name) or [])
        wanted += [n.name for n in needs if not n.marker or n.marker.evaluate({"extra": ""})]
for module, owners in packages_distributions().items():
    if not installed & {*map(canonicalize_name, owners)} and module not in sys.stdlib_module_names:
        sys.modules.setdefault(module, None)

from clearway.cli.app import main  # noqa: E402

main()
