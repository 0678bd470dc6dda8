"""Loading models through transformers. These make their own small models, and use no network."""

import json

import numpy as np
import pytest
from support.moving_squares import saved_clip

import hfcore as hf
from hfcore.detection.hugging_face import NOT_DOWNLOADED, has_assist, load_model
from hfcore.errors import no_progress

pytestmark = pytest.mark.skipif(not has_assist(), reason="the assist extra is not installed")


@pytest.fixture
def folder(tmp_path):
    """The default model's architecture, with few and random weights."""
    import torch
    import transformers

    torch.manual_seed(0)
    backbone = transformers.RTDetrResNetConfig(
        embedding_size=16,
        depths=[1] * 4,
        hidden_sizes=[16, 32, 64, 128],
        out_indices=[2, 3, 4],
        layer_type="basic",
    )
    config = transformers.RTDetrV2Config(
        backbone_config=backbone,
        encoder_in_channels=[32, 64, 128],
        decoder_layers=2,
        num_queries=5,
        id2label={0: "crate", 1: "Forklift"},
    )
    transformers.RTDetrV2ForObjectDetection(config).save_pretrained(tmp_path / "model")
    size = {"height": 64, "width": 64}
    transformers.RTDetrImageProcessor(size=size).save_pretrained(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def editor(tmp_path):
    with hf.edit(saved_clip(tmp_path)) as opened:
        yield opened


def test_a_folder_gives_the_boxes_of_transformers_own_pipeline(folder):
    import transformers
    from PIL import Image

    image = np.random.default_rng(0).integers(0, 255, (300, 900, 3), np.uint8)
    theirs = transformers.pipeline("object-detection", str(folder))(
        Image.fromarray(image), threshold=0
    )
    ours = load_model(folder, False, no_progress)(image)
    assert len(ours) == len(theirs) == 5
    for ((x, y, w, h), label, score), wanted in zip(ours, theirs, strict=True):
        assert (x, y, x + w, y + h) == pytest.approx(tuple(wanted["box"].values()), abs=1)
        assert (label, score) == (wanted["label"], pytest.approx(wanted["score"], abs=1e-4))


def test_a_class_that_the_model_lacks_is_refused_with_those_it_has(editor, folder):
    with pytest.raises(hf.HyperframeError, match=r"'car'\. Choose from: crate, forklift"):
        editor.detect("camera", folder, classes=["forklift", "car"])


def test_a_models_own_code_is_not_run(editor, folder):
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    own = {"AutoConfig": "own.Config", "AutoModelForObjectDetection": "own.Model"}
    (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": own}))
    with pytest.raises(hf.HyperframeError, match="own code is never run"):
        editor.detect("camera", folder)
    assert not (folder / "ran").exists()


def test_pickled_or_missing_weights_are_refused(editor, folder):
    import torch
    from safetensors.torch import save_file

    save_file({"other": torch.zeros(1)}, folder / "model.safetensors", {"format": "pt"})
    with pytest.raises(hf.HyperframeError, match="has no weights for"):
        editor.detect("camera", folder)
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(hf.HyperframeError, match="safetensors"):
        editor.detect("camera", folder)


def test_the_default_model_is_not_downloaded_unasked(editor, tmp_path, monkeypatch):
    import huggingface_hub

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", pytest.fail)
    with pytest.raises(hf.HyperframeError, match="not on this computer") as raised:
        editor.detect("camera")
    assert raised.value.code == NOT_DOWNLOADED
