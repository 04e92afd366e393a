"""The report's segments and captions, from real but tiny models with answers known by design."""

import base64
import io
import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file

from clearway import ClearwayError
from clearway.evaluation.applications import Applications, Captioner, Segmenter, load_applications
from clearway.evaluation.panel import draw_panel
from evaluation.samples import picture, run, save, scores, shift_model
from support import assert_refused

CPU = torch.device("cpu")
LABEL, WORD = "<img src=x onerror=alert(1)>", "<script>alert(2)</script>"
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", WORD, "describe"]
LAYERS = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
LAYERS |= {"num_attention_heads": 1}
VISION, SQUARE = {**LAYERS, "image_size": 16, "patch_size": 8}, {"height": 16, "width": 16}
TEXT = {**LAYERS, "vocab_size": 8, "pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def saved(folder, *parts):
    for part in parts:
        part.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def segmenter(tmp_path_factory):
    """Calls whatever is darker than the middle grey `shadow`, and the rest LABEL."""
    config = transformers.SegformerConfig(
        num_encoder_blocks=1,
        depths=[0],
        hidden_sizes=[2],
        patch_sizes=[1],
        strides=[1],
        decoder_hidden_size=2,
        id2label={0: "shadow", 1: LABEL},
    )
    model = transformers.SegformerForSemanticSegmentation(config)
    for layer in model.modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear):
            rows = torch.eye(2) if layer.weight.shape[1] == 2 else torch.tensor([[-1], [1]])
            layer.weight.data.view(2, -1).copy_(rows)
    size = {"height": 48, "width": 64}
    processor = transformers.SegformerImageProcessor(size=size, image_mean=[0.5] * 3)
    return saved(tmp_path_factory.mktemp("segmenter"), model, processor)


def tokenizer(**options):
    return transformers.BertTokenizer({word: n for n, word in enumerate(WORDS)}, **options)


def saying_one_word(model, head):
    head.weight.data.zero_()
    head.bias.data[WORDS.index(WORD)] = 9
    return model


@pytest.fixture(scope="module")
def captioner(tmp_path_factory):
    config = transformers.BlipConfig(text_config=TEXT | {"sep_token_id": 3}, vision_config=VISION)
    model = transformers.BlipForConditionalGeneration(config)
    model = saying_one_word(model, model.text_decoder.get_output_embeddings())
    processor = transformers.BlipProcessor(
        transformers.BlipImageProcessor(size=SQUARE), tokenizer()
    )
    return saved(tmp_path_factory.mktemp("captioner"), model.half(), processor)


def test_the_panel_shows_each_version_and_its_words_stay_text(segmenter, captioner, tmp_path, page):
    bands = np.repeat(np.uint8([60, 150, 220, 220]), 16)[None, :, None] * np.ones((48, 1, 3), "u1")
    save(tmp_path / "hazy/a.png", bands)
    save(tmp_path / "clear/a.png", bands // 2)
    models = "--model", shift_model(tmp_path, 40), "--segmenter", segmenter
    scores("--pairs", tmp_path, *models, "--captioner", captioner, "--report", tmp_path)

    page.set_viewport_size({"width": 375, "height": 700})
    page.goto((tmp_path / "report.html").as_uri())
    page.get_by_role("link", name="Segments and captions").click()
    tiles = page.locator(".tiles figure").all()
    assert [tile.locator(".legend span").all_inner_texts() for tile in tiles] == [
        [f"{LABEL} 75%", "shadow 25%"],
        ["shadow 50%", f"{LABEL} 50%"],
        ["shadow 100%"],
    ]
    assert all(f"“{WORD} {WORD}" in tile.locator("figcaption").inner_text() for tile in tiles)
    assert page.evaluate("document.documentElement.scrollWidth") == 375

    # A class has one colour in every version, and the picture is tinted with it.
    keys = [tile.locator("span", has_text="shadow").locator("i") for tile in tiles]
    (style,) = {key.get_attribute("style") for key in keys}
    colour = np.array([*bytes.fromhex(style[-6:])])
    source = tiles[0].locator("img").get_attribute("src").split(",")[1]
    shown = Image.open(io.BytesIO(base64.b64decode(source))).getpixel((4, 24))
    assert shown == pytest.approx(0.55 * 60 + 0.45 * colour, abs=4)
    tiles[1].get_by_role("button").click()
    assert page.locator("dialog .stage").is_visible()


def test_a_panoptic_model_is_run_as_one(detector, tmp_path):
    config = transformers.AutoConfig.from_pretrained(detector)
    config.backbone_config = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8] * 4, depths=[1] * 4, out_indices=[1, 2, 3, 4]
    )
    config.d_model = 128
    model = transformers.DetrForSegmentation(config)
    model.detr.class_labels_classifier.bias.data[1] = 99
    model.mask_head.output_conv.bias.data[0] = 99
    name = saved(tmp_path, model, transformers.AutoImageProcessor.from_pretrained(detector))
    ((label, mask),) = Segmenter(name, CPU)(Image.fromarray(picture()))
    assert label == "person" and mask.shape == (48, 64) and mask.all()


def test_an_encoder_joined_to_a_decoder_captions(tmp_path):
    config = transformers.VisionEncoderDecoderConfig.from_encoder_decoder_configs(
        transformers.ViTConfig(**VISION), transformers.BertConfig(**TEXT)
    )
    model = transformers.VisionEncoderDecoderModel(config)
    model = saying_one_word(model, model.decoder.get_output_embeddings())
    model.generation_config.decoder_start_token_id = 2
    name = saved(tmp_path, model, transformers.ViTImageProcessor(size=SQUARE), tokenizer())
    assert Captioner(name, CPU)(Image.fromarray(picture())) == " ".join([WORD] * 60) + "…"


def test_a_chat_model_is_asked_and_its_question_left_out(tmp_path):
    config = transformers.LlavaConfig(
        vision_config=transformers.CLIPVisionConfig(**VISION),
        text_config=transformers.LlamaConfig(**TEXT),
        image_token_index=7,
    )
    model = transformers.LlavaForConditionalGeneration(config)
    model.generation_config.sequence_bias = [[[5], 9.0], [[5, 3], 99.0]]
    processor = transformers.LlavaProcessor(
        transformers.CLIPImageProcessor(size=SQUARE, crop_size=SQUARE),
        tokenizer(extra_special_tokens={"image_token": "<image>"}),
        patch_size=8,
        chat_template="<image> {{ messages[0].content[1].text }}",
    )
    name = saved(tmp_path, model, processor)
    assert Captioner(name, CPU)(Image.fromarray(picture())) == WORD


def test_a_failure_on_one_picture_is_told_under_it(segmenter):
    models = Applications(Segmenter(segmenter, CPU), None)
    models.segmenter.pipeline.image_processor.size = {"height": 0, "width": 0}
    viewer = draw_panel("a.png", {"input": picture()}, models)
    assert f"{segmenter}: cannot segment" in viewer.versions[0].caption


def test_a_wrong_model_fails_before_any_photo_is_read(segmenter, captioner, tmp_path):
    (tmp_path / "broken.png").write_bytes(b"")
    command = "evaluate", "--images", tmp_path, "--model", "clahe", "--no-log"
    for option, name, cause in [
        ("--segmenter", tmp_path / "absent", "no such folder"),
        ("--segmenter", captioner, "not a segmenter: it is a 'blip' model"),
        ("--captioner", segmenter, "not a captioner"),
    ]:
        assert_refused(run(*command, "--report", tmp_path / "report", option, name), name, cause)
    assert not (tmp_path / "report").exists()
    assert_refused(run(*command, "--captioner", captioner), "--report")


def test_a_model_that_loads_and_cannot_run_is_refused(captioner, tmp_path):
    shutil.copytree(captioner, tmp_path, dirs_exist_ok=True)
    images = transformers.BlipImageProcessor(size={"height": 32, "width": 32})
    transformers.BlipProcessor(images, tokenizer()).save_pretrained(tmp_path)
    with pytest.raises(ClearwayError, match="cannot caption"):
        load_applications(None, str(tmp_path), CPU)


def test_neither_a_pickle_nor_a_repositorys_code_is_run(captioner, tmp_path):
    shutil.copytree(captioner, tmp_path, dirs_exist_ok=True)
    torch.save(load_file(tmp_path / "model.safetensors"), tmp_path / "pytorch_model.bin")
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(ClearwayError, match="safetensors"):
        Captioner(str(tmp_path), CPU)
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(ClearwayError, match="code"):
        Captioner(str(tmp_path), CPU)
    assert not (tmp_path / "ran").exists()
