"""The table of networks, and the way to build one from its name."""

import inspect
import os
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from typing import Any, get_type_hints

from torch import Tensor, nn

from clearway_models.errors import ClearwayError, suggestion
from clearway_models.networks.base import Network, Window
from clearway_models.networks.cross_consistency import CrossConsistencyNetwork
from clearway_models.networks.dadfnet import DADFNet
from clearway_models.networks.default import DefaultNetwork

NETWORKS: dict[str, type[Network]] = {
    "default": DefaultNetwork,
    "dadfnet": DADFNet,
    "cross-consistency": CrossConsistencyNetwork,
}
NAMED_VARIABLE = "CLEARWAY_NETWORKS"
_named: set[str] = set()


class ImportedNetwork(Network):
    """A user's own module. It declares nothing, so the padding and margins are generous."""

    multiple = 32
    halo = 128
    as_published = False  # If so, it is given whole pictures in fp32, whatever their size.

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def restore(self, tile: Tensor, context: Tensor, window: Window | None = None) -> Tensor:
        return self.module(tile)


def is_named(name: str) -> bool:
    """Whether `name` is in the table, or the user has given it. Importing a module runs it."""
    listed = os.environ.get(NAMED_VARIABLE, "").replace(",", " ").split()
    return name in NETWORKS or name in _named or name in listed


def network_class(name: str) -> Callable[..., nn.Module]:
    """The class behind a name in the table, or the class or function at `package.module:Name`.

    `name` must come from the user, never from a weights file. From now on `is_named` holds for it.
    """
    if name in NETWORKS:
        return NETWORKS[name]
    if ":" not in name:
        raise ClearwayError(f"unknown network '{name}'; {suggestion(name, NETWORKS)}")
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        hint = "; is its folder on PYTHONPATH?" if isinstance(error, ModuleNotFoundError) else ""
        raise ClearwayError(f"cannot import the network '{name}': {error}{hint}") from error
    if not (
        inspect.isfunction(found) or (isinstance(found, type) and issubclass(found, nn.Module))
    ):
        raise ClearwayError(f"the network '{name}' is not a torch.nn.Module class or a function")
    _named.add(name)
    return found


def allow_networks(names: Sequence[str]) -> None:
    """Let weights name these, in this process and those that it starts."""
    for name in names:
        network_class(name)
    os.environ[NAMED_VARIABLE] = " ".join([os.environ.get(NAMED_VARIABLE, ""), *names])


def network_options(name: str) -> dict[str, tuple[Any, Any]]:
    """The type and default of each option of a network in the table."""
    initialiser = NETWORKS[name].__init__
    parameters = inspect.signature(initialiser).parameters
    hints = get_type_hints(initialiser)
    return {key: (hints[key], each.default) for key, each in parameters.items() if key in hints}


def build_network(name: str, options: Mapping[str, Any] | None = None) -> Network:
    """A freshly initialised network. Nothing is downloaded."""
    try:
        module = network_class(name)(**(options or {}))
    except (
        TypeError,
        ValueError,
        RuntimeError,
        LookupError,
        ArithmeticError,
        AssertionError,
    ) as error:
        raise ClearwayError(f"cannot build the network '{name}': {error}") from error
    if not isinstance(module, nn.Module):
        raise ClearwayError(f"the network '{name}' gives no torch.nn.Module")
    return module if isinstance(module, Network) else ImportedNetwork(module)
