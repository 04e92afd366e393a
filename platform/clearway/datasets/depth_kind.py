"""Notices disparity maps that are read as depth, and the reverse, before any fog is drawn."""

from collections.abc import Sequence
from statistics import median

from clearway.config.schema import Depth
from clearway.datasets.manifest import has_manifest
from clearway.datasets.sources import Source
from clearway.media.depth_maps import share_growing_downward
from clearway.runtime.progress import console
from clearway_models.errors import ClearwayError

MAPS_SAMPLED = 16
CLEAR_MAJORITY = 2 / 3


def check_depth_kind(sources: Sequence[Source], depth: Depth, dataset: str) -> None:
    """Refuses, unless the user has stated the kind or the dataset is made already."""
    maps = [source.depth for source in sources if source.depth]
    sampled = map(share_growing_downward, maps[:: max(1, len(maps) // MAPS_SAMPLED)])
    shares = [share for share in sampled if share is not None]
    if not shares:
        return
    read_as_depth = depth.kind == "depth"
    if (median(shares) if read_as_depth else 1 - median(shares)) < CLEAR_MAJORITY:
        return
    other, way = ("disparity", "grow") if read_as_depth else ("depth", "shrink")
    finding = (
        f"--depth: the maps look like {other}, since they {way} toward the foot of the picture. "
        f"Read as {depth.kind}, they make the fog thickest nearby. Set depth.kind={other}"
    )
    if "kind" not in depth.model_fields_set and not has_manifest(dataset):
        raise ClearwayError(
            f"{finding}, or depth.kind={depth.kind} if they are what they should be"
        )
    console.print(f"warning: {finding} if so.")
