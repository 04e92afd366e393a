"""The table of metrics: what each needs, which way is better, and how it prints."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from clearway.evaluation.bootstrap import Estimate
from clearway_models.errors import ClearwayError, suggestion

Evidence = Literal["truth", "boxes", "nothing"]


@dataclass(frozen=True)
class Metric:
    label: str
    needs: Evidence
    sign: int  # 1 where higher is better, -1 where lower is.
    digits: int

    def show(self, value: float, signed: bool = False) -> str:
        return f"{value:{'+' if signed else ''}.{self.digits}f}"

    def interval(self, estimate: Estimate, signed: bool = False) -> str:
        low, high = estimate["low"], estimate["high"]
        if low is None or high is None:
            return ""
        return f"[{self.show(low, signed)}, {self.show(high, signed)}]"

    def show_estimate(self, estimate: Estimate, signed: bool = False) -> str:
        return f"{self.show(estimate['value'], signed)} {self.interval(estimate, signed)}".strip()


METRICS = {
    "psnr": Metric("PSNR (dB)", "truth", 1, 2),
    "ssim": Metric("SSIM", "truth", 1, 3),
    "lpips": Metric("LPIPS", "truth", -1, 3),
    "map50": Metric("mAP50", "boxes", 1, 1),
    "contrast": Metric("Contrast", "nothing", 1, 3),
    "dark_channel": Metric("Dark channel", "nothing", -1, 3),
    "clipped": Metric("Clipped (%)", "nothing", -1, 2),
    "black": Metric("Black (%)", "nothing", -1, 2),
}
DEFAULT_METRICS: dict[Evidence, tuple[str, ...]] = {
    "truth": ("psnr", "ssim"),  # LPIPS downloads VGG-16 and takes seconds a photo on a CPU.
    "boxes": ("map50", "clipped", "black"),
    "nothing": ("contrast", "dark_channel", "clipped", "black"),
}
OPTIONS_GIVING = {
    "truth": "ground truth: use --pairs or --dataset",
    "boxes": "--images and --boxes",
}


def choose_metrics(names: Sequence[str], available: Evidence) -> list[str]:
    """`names` once checked, or the defaults for such data. The first is the main metric."""
    chosen = list(dict.fromkeys(name.lower() for name in names))
    for name in chosen:
        if name not in METRICS:
            raise ClearwayError(f"unknown metric '{name}'; {suggestion(name, METRICS)}")
        if METRICS[name].needs not in (available, "nothing"):
            raise ClearwayError(f"the metric '{name}' needs {OPTIONS_GIVING[METRICS[name].needs]}")
    return chosen or list(DEFAULT_METRICS[available])
