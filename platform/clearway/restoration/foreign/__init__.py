"""Models that were not trained in Clearway: a PyTorch network's own weights, or an ONNX file."""

import hashlib

from torch import nn

from clearway.restoration.foreign.description import Description, read_description
from clearway.restoration.foreign.network import ForeignNetwork, RescaledNetwork
from clearway.restoration.foreign.state_dicts import load_module
from clearway.runtime import storage
from clearway.runtime.progress import console
from clearway_models.errors import ClearwayError
from clearway_models.networks import NETWORKS
from clearway_models.networks.base import Network

ONNX, DESCRIPTIONS = (".onnx",), (".yaml", ".yml")


def _ends_in(uri: str, suffixes: tuple[str, ...]) -> bool:
    return storage.without_query(uri).lower().endswith(suffixes)


def is_foreign(model: str) -> bool:
    return _ends_in(model, ONNX + DESCRIPTIONS)


def load_foreign(model: str) -> ForeignNetwork:
    """From a description, or from an ONNX file that Clearway exported, which needs none."""
    name = storage.label(model)
    description = None if _ends_in(model, ONNX) else read_description(model)
    if description and not _ends_in(description.weights, ONNX):
        return ForeignNetwork(name, _pytorch_module(name, description), description)
    if description and (description.network or description.options or description.entry):
        raise ClearwayError(f"{name}: an ONNX file takes no network, options or entry")

    from clearway.restoration.foreign.onnx_files import OnnxModule  # Imports ONNX.

    module = OnnxModule(description.weights if description else model)
    if description is None:
        if not module.exported_from:
            raise ClearwayError(
                f"{name}: an ONNX file does not say what range of values it takes. Use as the "
                "model a .yaml file beside it that has `weights: FILE.onnx` and, for example, "
                "`input_range: [0, 1]`"
            )
        description = Description(weights=model, input_range=(0, module.white))
    graph = hashlib.sha256(module.graph).hexdigest()
    height, width = module.fixed_size
    rescaled = (
        bool(height and width) and NETWORKS.get(module.exported_from or "", Network).reducible
    )
    if height or width:
        fitted = "through a resized copy" if rescaled else "mirrored out to it, or in tiles"
        size = f"{width or 'any'}x{height or 'any'}"
        console.print(f"{name} takes only {size}, so any other size is restored {fitted}.")
    kind = RescaledNetwork if rescaled else ForeignNetwork
    return kind(name, module, description, module.fixed_size, graph)


def _pytorch_module(name: str, description: Description) -> nn.Module:
    if not description.network:
        raise ClearwayError(f"{name}: PyTorch weights need `network: package.module:Class`")
    return load_module(
        description.weights, description.network, description.options, description.entry
    )
