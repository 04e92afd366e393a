"""What restoration needs to know about any network."""

from typing import NamedTuple

from torch import Tensor, nn


class Window(NamedTuple):
    """Where a tile starts, and the size of the whole picture that it was cut from."""

    top: int
    left: int
    height: int
    width: int


class Network(nn.Module):
    """Maps (N, 3, H, W) RGB in [0, 1] to the same shape, not clamped.

    All that depends on the whole picture goes through `context`. Tiles that share one context
    have no seams, and video is steadied by smoothing it over time.
    """

    multiple = 1  # H, W and a tile's offsets must be multiples of this.
    thumbnail: int | None = None  # If set, `context` sees only a square copy of this side.
    halo = 0  # The margin that a tile needs around the pixels that are kept.
    reducible = False  # Whether what it does to a reduced copy holds for the picture itself.

    def context(self, image: Tensor) -> Tensor:
        """An (N, C, h, w) summary whose shape is fixed. A reduced copy of the picture will do."""
        return image.new_zeros(image.shape[0], 1, 1, 1)

    def restore(self, tile: Tensor, context: Tensor, window: Window | None = None) -> Tensor:
        """Restore the part of a picture at `window`, or the whole of it."""
        raise NotImplementedError

    def exposed(self, image: Tensor, context: Tensor) -> Tensor:
        """The curve that `restore` first applies to every pixel alike, if it has one."""
        return image

    def forward(self, image: Tensor) -> Tensor:
        return self.restore(image, self.context(image))

    def load_pretrained(self) -> None:
        """Fetch whatever weights training starts from. Restoring never calls this."""
