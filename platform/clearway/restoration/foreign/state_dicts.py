"""Fills a user's network from safetensors or a PyTorch checkpoint, as training scripts save it."""

import io
import re
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from clearway.runtime import storage
from clearway_models.errors import ClearwayError, some
from clearway_models.networks import ImportedNetwork
from clearway_models.weights import Weights

MAX_DEPTH = 3
# Counters that profilers add, and that old releases of PyTorch lack. No result depends on them.
COUNTERS = ("total_ops", "total_params", "num_batches_tracked")
# What scripts save beside the weights, such as the best score and the command line.
NOTES = (
    "argparse.Namespace",
    "numpy.dtype",
    "numpy.ndarray",
    *(
        f"numpy.{core}.multiarray.{name}"
        for core in ("core", "_core")
        for name in ("scalar", "_reconstruct")
    ),
)

State = dict[str, Tensor]


class _Unread:
    """Stands in for each of NOTES, so that none of them is imported or called."""

    def __init__(self, *_: Any) -> None:
        pass

    def __setstate__(self, _: Any) -> None:
        pass


def load_module(uri: str, network: str, options: Mapping[str, Any], entry: str | None) -> nn.Module:
    """Every weight of the network must be in the file, under `entry` if that is given."""
    name = storage.label(uri)
    stored = dict(_tensors(_read(storage.read_bytes(uri), name)))
    try:
        built = Weights(network, options, stored).blank()
        module = built.module if isinstance(built, ImportedNetwork) else built
        state = _choose(_under(stored, f"{entry}.") if entry else stored, module, network)
    except ClearwayError as error:
        raise ClearwayError(f"{name}{f', entry {entry}' if entry else ''}: {error}") from error
    own = module.state_dict()
    module.load_state_dict({k: state[_plain(k)] for k in own if _plain(k) in state}, strict=False)
    return module


def _read(data: bytes, name: str) -> Any:
    try:
        if data[8:9] == b"{":
            return safetensors.torch.load(data)
        stand_ins = torch.serialization.safe_globals([(_Unread, each) for each in NOTES])
        with stand_ins, warnings.catch_warnings(action="ignore"):
            return torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    except Exception as error:  # A damaged pickle can raise anything.
        if found := re.search(r"GLOBAL (\S+)|TorchScript", str(error)):
            raise ClearwayError(
                f"{name}: holds {found[1] or found[0]}, and loading that could run code. Save "
                "only the weights, as with torch.save(network.state_dict(), FILE)"
            ) from error
        raise ClearwayError(
            f"{name}: truncated, or neither safetensors nor a checkpoint that PyTorch reads "
            "with weights_only"
        ) from error


def _tensors(tree: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Tensor]]:
    """By dotted path, so that a wrapper such as `params` and a prefix such as `module.` are one."""
    if isinstance(tree, Tensor):
        if not (key := _plain(".".join(path))).endswith(COUNTERS):
            yield key, tree
    elif isinstance(tree, Mapping) and len(path) <= MAX_DEPTH:
        for key, value in tree.items():
            yield from _tensors(value, (*path, str(key)))


def _plain(key: str) -> str:
    return key.replace("_orig_mod.", "")  # torch.compile adds it.


def _under(stored: State, prefix: str) -> State:
    return {
        key.removeprefix(prefix): each for key, each in stored.items() if key.startswith(prefix)
    }


def _choose(stored: State, module: nn.Module, network: str) -> State:
    """The one part of the file that fits the module exactly."""
    own = dict(_tensors(module.state_dict(keep_vars=True)))
    prefixes = {
        key[:start]
        for key in stored
        for start in (0, *(dot.end() for dot in re.finditer(r"\.", key)))
        if key[start:] in own
    }
    parts = {prefix: _under(stored, prefix) for prefix in sorted(prefixes) or [""]}
    faults = {prefix: _misfits(part, own) for prefix, part in parts.items()}
    fitting = [prefix for prefix in parts if not faults[prefix]]
    if not fitting:
        nearest = max(parts, key=lambda prefix: len(parts[prefix].keys() & own.keys()))
        raise ClearwayError(f"does not fit the network '{network}': {'; '.join(faults[nearest])}")
    state = parts[fitting[0]]
    if not all(each.isfinite().all() for each in state.values()):
        raise ClearwayError("holds weights that are not finite")
    for other in (parts[prefix] for prefix in fitting[1:]):
        if not all(key in other and each.equal(other[key]) for key, each in state.items()):
            entries = [prefix.removesuffix(".") for prefix in fitting]
            raise ClearwayError(
                f"ambiguous: {' and '.join(entries)} each fit the network; choose one, as with "
                f"`entry: {entries[-1]}`"
            )
    return state


def _misfits(part: State, own: State) -> list[str]:
    filled = {id(own[key]) for key in part if key in own}  # A tied weight may be stored once.
    kinds = {
        "it lacks": [key for key, each in own.items() if id(each) not in filled],
        "the network has no": [key for key in part if key not in own],
        "shapes differ in": [
            f"{key} ({list(part[key].shape)}, not {list(each.shape)})"
            for key, each in own.items()
            if key in part and part[key].shape != each.shape
        ],
    }
    return [f"{kind} {some(keys, 3)}" for kind, keys in kinds.items() if keys]
