"""Single-file HTML pages: everything is inside, and all that users wrote is escaped."""

import base64
import io
from typing import Any

import jinja2
import numpy as np
from PIL import Image

PREVIEW_SIDE = 1024


def render_page(template: str, **values: Any) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("clearway.evaluation"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # A file's name may hold bytes that are not text.
    return environment.get_template(template).render(values).encode(errors="replace")


def data_uri(data: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def preview(picture: np.ndarray, quality: int = 85) -> str:
    image, encoded = Image.fromarray(picture), io.BytesIO()
    image.thumbnail((PREVIEW_SIDE, PREVIEW_SIDE), Image.Resampling.LANCZOS)
    image.save(encoded, "JPEG", quality=quality, subsampling=0)
    return data_uri(encoded.getvalue(), "image/jpeg")
