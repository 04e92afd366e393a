"""TIFF: grey and RGB at any depth through tifffile, and other colour models through Pillow."""

import io
from dataclasses import replace

import numpy as np
import tifffile
from PIL import Image
from PIL.ExifTags import IFD, Base
from tifffile import COMPRESSION, EXTRASAMPLE, FILETYPE, PHOTOMETRIC, PLANARCONFIG, TiffPage

from clearway.media.photos import geotiff, pillow
from clearway.media.photos.bit_depth import STORED_WHITE, WHITES, as_stored, with_white
from clearway.media.photos.metadata import EXIF_PREFIX, carried_over, turned
from clearway.media.photos.photo import Photo, Unsupported, check_header, rescaled, white

# A TIFF has no EXIF block: these tags share a directory with those that lay out its pixels.
DESCRIPTIVE_TAGS = (
    *(Base.ImageDescription, Base.Make, Base.Model, Base.Software, Base.DateTime),
    *(Base.Artist, Base.Copyright, Base.XResolution, Base.YResolution, Base.ResolutionUnit),
    *(IFD.Exif, IFD.GPSInfo),
)
PREVIEW_OR_MASK = FILETYPE.REDUCEDIMAGE | FILETYPE.MASK
COLOURS = {PHOTOMETRIC.MINISBLACK: 1, PHOTOMETRIC.RGB: 3, PHOTOMETRIC.YCBCR: 3}


def first_directory(data: bytes) -> Image.Exif:
    tags = Image.Exif()
    tags.load_from_fp(io.BytesIO(data))
    return tags


def copy_descriptions(source: Image.Exif, target: Image.Exif) -> Image.Exif:
    for tag in DESCRIPTIVE_TAGS:
        if tag in source:
            target[tag] = source.get_ifd(tag) if isinstance(tag, IFD) else source[tag]
    if IFD.Exif in target:
        target[IFD.Exif].pop(IFD.Interop, None)  # An offset into the other file.
    return target


def is_direct(page: TiffPage) -> bool:
    if page.photometric == PHOTOMETRIC.YCBCR:  # As aerial photos are. The JPEG decoder gives RGB.
        return page.compression == COMPRESSION.JPEG and page.planarconfig == PLANARCONFIG.CONTIG
    return page.photometric in COLOURS and page.bitspersample >= 8


def stored_samples(page: TiffPage, max_pixels: int) -> np.ndarray:
    if page.dtype is None or page.dtype.name not in ("uint8", "uint16", "float16", "float32"):
        raise Unsupported(f"holds {page.dtype} samples; use 8-bit, 16-bit or 32-bit float")
    grey = page.photometric == PHOTOMETRIC.MINISBLACK
    if (grey and page.samplesperpixel > 2) or page.imagedepth > 1:
        raise Unsupported("holds several bands, and does not say which are red, green and blue")
    if page.size > 4 * max_pixels:
        raise Unsupported(f"its {page.samplesperpixel} bands are too many for its size")
    samples = page.asarray()
    return np.atleast_3d(np.moveaxis(samples, 0, 2) if page.axes == "SYX" else samples)


def stated_white(page: TiffPage) -> int | None:
    """Of 16-bit samples that use fewer bits. Some writers put the brightest pixel here instead."""
    for tag in ("MaxSampleValue", "SMaxSampleValue"):
        if (top := int(np.max(page.tags.valueof(tag, 0)))) in WHITES and WHITES[top] < 16:
            return top
    return None


def direct_photo(page: TiffPage, orientation: int, max_pixels: int) -> Photo:
    samples = turned(stored_samples(page, max_pixels), orientation)
    colours = COLOURS[PHOTOMETRIC(page.photometric)]
    kept = colours + (page.extrasamples[:1] != (EXTRASAMPLE.UNSPECIFIED,))
    pixels, missing = samples[..., :kept], None
    if (no_data := geotiff.no_data_value(page, pixels.dtype)) is not None:
        missing = geotiff.is_missing(pixels[..., :colours], no_data)
        pixels[missing, :colours] = 0
    if pixels.dtype.kind == "u":
        pixels = rescaled(pixels, pixels.dtype, 2**page.bitspersample - 1)
    if page.extrasamples[:1] == (EXTRASAMPLE.ASSOCALPHA,):
        opacity = np.maximum(pixels[..., -1:] / np.float32(white(pixels.dtype)), 1e-6)
        pixels[..., :-1] = np.minimum(pixels[..., :-1] / opacity, white(pixels.dtype))
    bands = samples[..., kept:] if samples.shape[2] > kept else None
    photo = Photo(pixels, "tiff", page.iccprofile, bands=bands, missing=missing)
    photo = replace(photo, settings={"no_data": no_data})
    if pixels.dtype == np.uint16 and page.bitspersample < 16:
        return with_white(photo, white(np.uint16))
    top = stated_white(page) if pixels.dtype == np.uint16 else None
    return with_white(photo, top) if top and photo.colour.max() <= top else photo


def decode(data: bytes, max_pixels: int) -> Photo:
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        page = file.pages.first
        pages = sum(not each.aspage().subfiletype & PREVIEW_OR_MASK for each in file.pages)
        check_header(page.imagewidth, page.imagelength, pages, max_pixels)
        if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > len(data):
            raise ValueError("the pixels end early")
        # A map's position is given for its pixels as they are stored.
        orientation = 1 if page.is_geotiff else page.tags.valueof(Base.Orientation, 1)
        if is_direct(page):
            photo = direct_photo(page, orientation, max_pixels)
        elif page.bitspersample > 8:
            raise Unsupported("holds more than 8 bits a sample, and is neither grey nor RGB")
        else:  # Pillow turns a TIFF upright by itself.
            photo = pillow.to_photo(pillow.opened(data, "tiff", max_pixels), "tiff")
        tags = geotiff.map_tags(page)
        if page.photometric == PHOTOMETRIC.PALETTE:  # Its no-data value is an index, not a colour.
            tags = [tag for tag in tags if tag[0] != geotiff.NO_DATA]
        xmp = carried_over(page.tags.valueof(Base.XMLPacket), orientation != 1)
    descriptions = copy_descriptions(first_directory(data), Image.Exif())
    exif = descriptions.tobytes() if descriptions else None
    return replace(photo, exif=exif, xmp=xmp, settings={**photo.settings, "tags": tags})


def encode(photo: Photo) -> bytes:
    samples, tags = as_stored(photo), [*photo.settings.get("tags", ())]
    if photo.missing is not None and (no_data := photo.settings.get("no_data")) is not None:
        samples = samples.copy()
        geotiff.mark_missing(samples[..., : photo.colours], photo.missing, no_data)
    extras = ["unassalpha"] * photo.has_alpha
    if photo.bands is not None:
        samples = np.dstack([samples, photo.bands])
        extras += ["unspecified"] * photo.bands.shape[2]
    channels = samples.shape[2]
    if top := photo.settings.get(STORED_WHITE):
        tags.append((Base.MaxSampleValue, "H", channels, (top,) * channels))
    if photo.xmp:
        tags.append((Base.XMLPacket, "B", len(photo.xmp), photo.xmp))
    file = io.BytesIO()
    tifffile.imwrite(
        file,
        samples[..., 0] if channels == 1 else samples,
        photometric="minisblack" if photo.is_grey else "rgb",
        planarconfig="contig" if channels > 1 else None,
        extrasamples=extras or None,
        compression="zlib",
        predictor=samples.dtype.kind == "u",
        tile=(256, 256),  # Pillow, below, would shift the offsets of strips.
        iccprofile=photo.icc,
        extratags=tags,
        metadata=None,
        software=False,
    )
    data = file.getvalue()
    if not photo.exif:
        return data
    # tifffile writes no EXIF directories, so append a fuller first directory and point to it.
    exif = Image.Exif()
    exif.load(photo.exif)
    data += b"\0" * (len(data) % 2)
    block = copy_descriptions(exif, first_directory(data)).tobytes(offset=len(data))
    directory = block.removeprefix(EXIF_PREFIX)[8:]
    start = len(data).to_bytes(4, "little" if data.startswith(b"II") else "big")
    return data[:4] + start + data[8:] + directory
