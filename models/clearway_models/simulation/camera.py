"""All that follows the air: lens, sensor, processing, overlays and the codec, in that order."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from clearway_models.colour import luma
from clearway_models.simulation import codecs, lens, overlays, sensor
from clearway_models.simulation.arithmetic import blur
from clearway_models.simulation.choosing import anyone, apply_together, choose
from clearway_models.simulation.depth import mark_mask
from clearway_models.simulation.draws import Draws
from clearway_models.simulation.kinds import Kinds
from clearway_models.simulation.light import exposed_to
from clearway_models.simulation.settings import Synthesis

Images = dict[str, Tensor]
RECORDED = ("low", "low_hazy")  # The others are truths, which get no noise and no codec's losses.
# The noise's ranges suit dusk. Far below that, they would leave nothing to restore.
UNDEREXPOSED_SHOT, UNDEREXPOSED_READ = 0.55, 0.02


def _each(stage: Callable[..., Tensor]) -> Callable[..., list[Tensor]]:
    return lambda images, *rest: [stage(image, *rest) for image in images]


def _add_noise(images: Sequence[Tensor], shot: Tensor, read: Tensor, draws: Draws) -> list[Tensor]:
    normal = draws.white_noise(*images[0].shape[2:])
    return [sensor.add_noise(image, shot, read, normal) for image in images]


def _in_grey(images: Sequence[Tensor], night: Tensor, draws: Draws) -> list[Tensor]:
    level = draws.uniform((0.15, 0.45)) * night
    return [luma(exposed_to(image, level)).expand_as(image) for image in images]


def _add_grain(images: Sequence[Tensor], amount: Tensor, draws: Draws) -> list[Tensor]:
    fine = draws.white_noise(*images[0].shape[2:])
    grain = amount * torch.lerp(fine, 2.5 * blur(fine), draws.uniform((0, 1.2)).clamp(max=1))
    return [(image + grain * (0.5 + image)).clamp_(0, 1) for image in images]


def _sharpen(image: Tensor, amount: Tensor) -> Tensor:
    return torch.lerp(image, blur(image), -amount).clamp_(0, 1)


def _put_marks_back(images: Sequence[Tensor], photo: Tensor, depth: Tensor) -> list[Tensor]:
    marks = mark_mask(depth)
    return [torch.lerp(image, photo, marks) for image in images]


class Camera:
    """One camera for all of a sample's images, so that they differ by light and haze alone."""

    def __init__(self, images: Images, kinds: Kinds, settings: Synthesis, draws: Draws) -> None:
        self.images, self.kinds, self.settings, self.draws = dict(images), kinds, settings, draws

    def _apply(self, chosen: Tensor, stage: Callable[..., Any], *rest: Any, truths: bool) -> None:
        if names := [name for name in self.images if truths or name in RECORDED]:
            results = apply_together(chosen, stage, [self.images[name] for name in names], *rest)
            self.images.update(zip(names, results, strict=True))

    def _mark(self, *stages: tuple[str, float, Callable[..., Any]]) -> None:
        for name, share, stage in stages:
            if share:
                chosen, draws = self.draws.stage(name, share)
                self._apply(chosen, stage, draws, truths=True)

    def _add_noise(self) -> None:
        kinds, noise = self.kinds, self.settings.noise
        dark = kinds.night | kinds.darkened | kinds.underexposed
        draws = self.draws.stream("noise")
        noisy = draws.chance(noise.share * torch.where(dark, 1.0, noise.daylight))
        shot = draws.uniform(noise.shot) * torch.where(kinds.underexposed, UNDEREXPOSED_SHOT, 1)
        read = draws.uniform(noise.read) * torch.where(kinds.underexposed, UNDEREXPOSED_READ, 1)
        recorded = draws.record("shot", shot, noisy), draws.record("read", read, noisy)
        self._apply(noisy, _add_noise, *recorded, draws, truths=False)

    def _see_infrared(self) -> Tensor:
        """Returns the samples that got grain."""
        night, settings = self.kinds.night, self.settings.infrared
        share = torch.where(night, settings.night_share, settings.share)
        grey, draws = self.draws.stage("infrared", share)
        self._apply(grey, _in_grey, night, draws, truths=True)
        draws = draws.stream("grain")
        grainy = grey & (draws.chance(0.6) | night)
        amount = draws.record("grain", draws.log_uniform(settings.grain), grainy)
        self._apply(grainy, _add_grain, amount, draws, truths=False)
        return grainy

    def _filter(
        self,
        name: str,
        share: float,
        ends: tuple[float, float],
        stage: Callable[..., Tensor],
        truths: bool = False,
    ) -> None:
        """A stage with one parameter, which is drawn between `ends` and recorded under `name`."""
        if share:
            chosen, draws = self.draws.stage(name, share)
            value = draws.record(name, draws.uniform(ends), chosen)
            self._apply(chosen, _each(stage), value, truths=truths)

    def photograph(self, photo: Tensor, depth: Tensor) -> Images:
        """`depth` tells where `photo` came with overlays of its own, which go back on top."""
        settings, keeps_grain = self.settings, self.kinds.untouched
        self._mark(
            ("vignette", settings.lens.vignette_share, lens.vignette),
            ("specks", settings.lens.speck_share, lens.specks),
            ("drops", settings.lens.drop_share, lens.drops),
        )
        if settings.lens.flare_share:
            # Elsewhere the truth has no haze, and flare in it could not be told from a remnant.
            share = settings.lens.flare_share * (self.kinds.untouched + self.kinds.ground_fog / 3)
            chosen, draws = self.draws.stage("flare", share)
            self._apply(chosen, lens.flare, draws, truths=True)
        if settings.noise.share:
            self._add_noise()
        if settings.infrared.share or settings.infrared.night_share:
            keeps_grain = keeps_grain & ~self._see_infrared()
        sharpening = settings.sharpening
        self._filter("sharpening", sharpening.share, sharpening.amount, _sharpen, truths=True)
        marked = mark_mask(depth.amin((2, 3), keepdim=True)) > 0
        self._apply(marked, _put_marks_back, photo, depth, truths=True)
        self._mark(
            ("privacy_mask", settings.overlays.mask_share, overlays.privacy_mask),
            ("bars", settings.overlays.bar_share, overlays.bars),
            ("logo", settings.overlays.logo_share, overlays.logo),
            ("caption", settings.overlays.caption_share, overlays.caption),
            ("second_caption", settings.overlays.caption_share / 4, overlays.caption),
        )
        self._filter("h264_qp", settings.h264.share, settings.h264.qp, codecs.h264)
        self._filter("jpeg_quality", settings.jpeg.share, settings.jpeg.quality, codecs.jpeg)
        if not (settings.clear_share and "low_hazy" in self.images and anyone(keeps_grain)):
            return self.images
        # Its grain is part of a clear photo, so all of its images keep it.
        seen = self.images["low_hazy"]
        return {name: choose(keeps_grain, seen, image) for name, image in self.images.items()}
