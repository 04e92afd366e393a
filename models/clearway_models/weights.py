"""The weights format: safetensors whose header says which network to build."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from clearway_models.allowance import Allowance
from clearway_models.errors import ClearwayError
from clearway_models.networks import NAMED_VARIABLE, NETWORKS, build_network, is_named
from clearway_models.networks.base import Network

FORMAT_VERSION = 1
SHIPPED_WEIGHTS = {name: Path(__file__).with_name(f"{name}.safetensors") for name in NETWORKS}
# Values that a network may make and not store, as when it keeps a few layers of a backbone.
SPARE_VALUES, SPARE_VALUES_IF_IMPORTED = 2**22, 2**28
OTHER_WEIGHTS = (
    ". To restore with weights from elsewhere, use as the model a .yaml file that has "
    "`weights: FILE`, `network: package.module:Class` and, for example, `input_range: [0, 1]`"
)


def pack_tensors(kind: str, version: int, tensors: Mapping[str, Tensor], **notes: Any) -> bytes:
    """Safetensors bytes with the format's name, its version and JSON notes in the header."""
    header = json.dumps({"format": kind, "version": version, **notes})
    plain = {key: value.detach().cpu().contiguous().clone() for key, value in tensors.items()}
    return safetensors.torch.save(plain, {"clearway": header})


def unpack_tensors(
    kind: str, version: int, data: bytes, source: str
) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and notes that `pack_tensors` wrote. `source` names the file in errors."""
    hint = OTHER_WEIGHTS if kind == "weights" else ""
    if data.startswith((b"PK", b"\x80")) and data[8:9] != b"{":
        raise ClearwayError(
            f"{source}: a pickle or a PyTorch checkpoint, not a safetensors file{hint}"
        )
    try:
        tensors = safetensors.torch.load(data)
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        notes = json.loads((header.get("__metadata__") or {}).get("clearway", "{}"))
    except (SafetensorError, ValueError, RecursionError) as error:
        raise ClearwayError(
            f"{source}: truncated, or not a safetensors file ({error}){hint}"
        ) from error
    known = isinstance(notes, dict) and notes.get("format") == kind
    if not (known and isinstance(notes.get("version"), int)):
        raise ClearwayError(f"{source}: not a Clearway {kind} file{hint}")
    if notes["version"] > version:
        raise ClearwayError(f"{source}: {kind} format {notes['version']} needs a newer Clearway")
    return tensors, notes


@dataclass(frozen=True)
class Weights:
    network: str
    options: Mapping[str, Any]
    state: Mapping[str, Tensor]

    def to_bytes(self) -> bytes:
        return pack_tensors(
            "weights", FORMAT_VERSION, self.state, network=self.network, options=dict(self.options)
        )

    @classmethod
    def from_bytes(cls, data: bytes, source: str) -> "Weights":
        state, notes = unpack_tensors("weights", FORMAT_VERSION, data, source)
        if not (isinstance(notes.get("network"), str) and isinstance(notes.get("options"), dict)):
            raise ClearwayError(f"{source}: damaged; its header names no network and options")
        if not all(tensor.isfinite().all() for tensor in state.values()):
            raise ClearwayError(f"{source}: holds weights that are not finite")
        return cls(notes["network"], notes["options"], state)

    def load_into(self, network: Network) -> None:
        try:
            network.load_state_dict(self.state)
        except RuntimeError as error:
            cause = str(error).splitlines()[1].strip()[:200]
            raise ClearwayError(
                f"these '{self.network}' weights do not fit the network: {cause}"
            ) from error

    def build(self) -> Network:
        """The network in fp32 and eval mode, on the CPU."""
        network = self.blank()
        self.load_into(network)
        return network.eval()

    def blank(self) -> Network:
        """The network, without these weights yet.

        A file may come from anyone, so it decides neither what is imported nor what is allocated.
        """
        name = self.network
        if ":" in name and not is_named(name):
            raise ClearwayError(
                f"these weights are for the network '{name}', and importing it would run its "
                f"code. If you trust it, pass --network {name} or list it in {NAMED_VARIABLE}"
            )
        spare = SPARE_VALUES if name in NETWORKS else SPARE_VALUES_IF_IMPORTED
        with torch.random.fork_rng(devices=[]), Allowance(self.state.values(), spare):
            return build_network(name, self.options)
