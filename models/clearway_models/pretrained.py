"""ImageNet weights for the encoders that training starts from."""

import os
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from clearway_models.errors import ClearwayError

FOLDER_VARIABLE = "CLEARWAY_PRETRAINED"


def pretrained_file(name: str) -> Path:
    """`NAME.safetensors` in the user's folder if one is set, else `timm/NAME` from the hub."""
    if folder := os.environ.get(FOLDER_VARIABLE):
        path = Path(folder).expanduser() / f"{name}.safetensors"
        if not path.is_file():
            raise ClearwayError(f"{path}: no such file, though {FOLDER_VARIABLE} names its folder")
        return path
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(f"timm/{name}", "model.safetensors"))
    except OSError as error:
        raise ClearwayError(
            f"cannot download timm/{name} ({error}). Without internet, save its weights as "
            f"{name}.safetensors in a folder and set {FOLDER_VARIABLE} to that folder"
        ) from error


def pretrained_state(name: str, module: nn.Module) -> dict[str, Tensor]:
    """The published tensors that `module`, a part of the timm model `name`, has a place for."""
    path, wanted = pretrained_file(name), module.state_dict()
    try:
        state = {key: value for key, value in load_file(path).items() if key in wanted}
    except SafetensorError as error:
        raise ClearwayError(f"{path}: truncated, or not a safetensors file ({error})") from error
    for key, parameter in module.named_parameters():
        if key not in state or state[key].shape != parameter.shape:
            raise ClearwayError(f"{path}: not the weights of timm/{name}; '{key}' does not fit")
    return state
