import pytest

from clearway import ClearwayError
from clearway.datasets.pairs import find_pairs, read_pair
from evaluation.samples import picture, psnr_of, run, save, scores
from support import assert_refused


def folder_of(root, *names):
    for name in names:
        save(root / name, picture(size=(4, 4)))
    return str(root)


@pytest.mark.parametrize(
    "expected",
    [
        {"hazy/2.png": "clear/2.png", "hazy/21.png": "clear/21.png"},
        {"hazy/0007_0.9_0.16.jpg": "clear/0007.png", "hazy/0007_1_0.2.jpg": "clear/0007.png"},
        {"hazy/1_2.jpg": "gt/1.jpg", "hazy/12_1.jpg": "gt/12.jpg", "hazy/2_1.jpg": "gt/2.jpg"},
        {"Hazy/10_indoor_hazy.JPG": "GT/10_indoor_GT.jpg"},
        {"hazy/03_NTHazy.png": "ground_truth/03_GT.png"},
        {"input/IMG_7033_50.jpg": "target/IMG_7033_RGB.jpg"},
        {"hazy/a_0.8.png": "clear/a.png", "hazy/a_night_0.8.png": "clear/a_night.png"},
        {"hazy/fog.png": "clear/fog.png", "hazy/low.png": "clear/low.png"},
        {"hazy/a/1.png": "clear/a/1.png", "hazy/b/1.png": "clear/b/1.png"},
        {"hazy/thin/1.png": "clear/1.png", "hazy/thick/1.png": "clear/1.png"},
        {"hazy/cafe\u0301 hazy.png": "clear/caf\u00e9.png"},
        {
            "Low/low00690.png": "Normal/normal00690.png",
            "Low/low00691.png": "Normal/normal00691.png",
        },
        {"hazy/1hazy.png": "clear/1GT.png", "hazy/12hazy.png": "clear/12GT.png"},
        {"left_foggy/val/a/a_01_left_foggy_beta_0.02.png": "left/val/a/a_01_left.png"},
        {"test_hazy/1.png": "test_GT/1.png"},
    ],
)
def test_pairs_as_public_sets_name_them(tmp_path, expected):
    pairs = find_pairs(folder_of(tmp_path, *expected, *expected.values()))
    assert {pair.hazy: pair.clear for pair in pairs} == {
        str(tmp_path / hazy): str(tmp_path / clear) for hazy, clear in expected.items()
    }
    assert len({pair.scene for pair in pairs}) == len(set(expected.values()))


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["hazy/1.png", "hazy/10.png", "clear/1.png"], "hazy/10.png has no match"),
        (["hazy/1.png", "clear/1.png", "clear/2.png"], "clear/2.png has no match"),
        (["hazy/1.png", "clear/1.png", "clear/1.jpg"], "1.png is ambiguous.*1.jpg and 1.png"),
        (["hazy/1.png", "clear/1.png", "gt/1.png"], "ambiguous: clear and gt"),
        (["a_fog/1.png", "b_fog/1.png", "a/1.png"], "ambiguous: a_fog and b_fog"),
        (["hazy/1.png", "other/1.png"], "no clear/ folder"),
        (["hazy/1.raw", "clear/1.png"], "hazy: holds no photos"),
    ],
)
def test_what_cannot_be_paired_is_named(tmp_path, names, message):
    with pytest.raises(ClearwayError, match=message):
        find_pairs(folder_of(tmp_path, *names))


def test_other_files_are_named_and_left_out(tmp_path, capsys):
    root = folder_of(tmp_path, "hazy/1.png", "clear/1.png", "hazy/Thumbs.db", "hazy/._1.png")
    assert [pair.name for pair in find_pairs(root)] == ["1.png"]
    assert "Thumbs.db" in capsys.readouterr().err


def test_different_sizes_are_never_resized(tmp_path):
    save(tmp_path / "hazy/1.png", picture(size=(20, 30)))
    save(tmp_path / "clear/1.png", picture(size=(20, 32)))
    with pytest.raises(ClearwayError, match=r"hazy/1.png is 30x20 but .*clear/1.png is 32x20"):
        read_pair(find_pairs(str(tmp_path))[0])


def test_a_truth_with_a_border_is_cropped_on_request(tmp_path):
    save(tmp_path / "gt/1400.png", picture())
    save(tmp_path / "hazy/1400_1.png", picture()[10:-10, 6:-6] + 20)
    options = ("--pairs", tmp_path, "--model", "clahe")
    assert_refused(run("evaluate", "--no-log", *options), "64x48", "--crop-truth")
    assert scores(*options, "--crop-truth")["psnr_input"] == pytest.approx(psnr_of(20))
    save(tmp_path / "hazy/1400_1.png", picture()[1:])
    assert_refused(run("evaluate", "--no-log", *options, "--crop-truth"), "the same size")
