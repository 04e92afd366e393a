"""Loads a Hugging Face vision model from safetensors, running none of its repository's code."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from clearway_models.errors import ClearwayError


def load_vision_model(name: str, auto_class: str, kind: str) -> tuple[Any, Any]:
    """The processor and the model at a hub id or in a folder. `kind` is for messages."""
    return load_part(name, "AutoImageProcessor", kind), load_model(name, auto_class, kind)


def load_part(name: str, auto_class: str, kind: str) -> Any:
    """What has no weights: a configuration, a processor or a tokenizer."""
    with _loading(name, kind) as transformers:
        return getattr(transformers, auto_class).from_pretrained(name, trust_remote_code=False)


def load_model(name: str, auto_class: str, kind: str) -> Any:
    with _loading(name, kind) as transformers:
        model, loading = getattr(transformers, auto_class).from_pretrained(
            name, use_safetensors=True, trust_remote_code=False, output_loading_info=True
        )
    if missing := loading["missing_keys"]:  # They would be left random.
        raise ClearwayError(f"{name}: not a whole {kind}: its weights lack {min(missing)}")
    return model.eval()


@contextmanager
def _loading(name: str, kind: str) -> Iterator[Any]:
    if name.startswith(("/", ".")) and not os.path.isdir(name):  # Else the hub's rules are quoted.
        raise ClearwayError(f"{name}: cannot load it as a {kind}: no such folder")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    # Else transformers asks an online service to convert a pickled model.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield transformers
    except Exception as error:  # The hub, safetensors and each model class raise their own.
        raise ClearwayError(f"{name}: cannot load it as a {kind}: {error}") from error
