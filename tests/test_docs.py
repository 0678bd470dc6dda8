"""The examples in the docs run. A block that opens with `python notest` is only compiled."""

import re
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.moving_squares import squares_clip
from support.recordings import core

import hfcore as hf

DOCS = Path(__file__).parents[1] / "docs"


def batches(dataset, batch_size, collate_fn):
    """What a `DataLoader` does, for where PyTorch, which is very large, is not installed."""
    for start in range(0, len(dataset), batch_size):
        yield collate_fn([dataset[n] for n in range(len(dataset))[start : start + batch_size]])


@pytest.mark.parametrize(
    "page", ["python.md", "alignment.md", "hframe-spec.md", "transforms.md", "detection.md"]
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if not find_spec("torch"):
        monkeypatch.setitem(sys.modules, "torch.utils.data", SimpleNamespace(DataLoader=batches))
    if page == "hframe-spec.md":
        hf.save(core(), "run.h5")
    if page == "detection.md":
        hf.save(squares_clip(), "run.hframe")
    text, names = (DOCS / page).read_text(encoding="utf-8"), {}
    blocks = list(re.finditer(r"^```python( notest)?\n(.*?)^```", text, re.MULTILINE | re.DOTALL))
    assert blocks
    for block in blocks:
        # The padding makes a failure name its line in the page.
        code = compile("\n" * text.count("\n", 0, block.start(2)) + block[2], DOCS / page, "exec")
        if not block[1]:
            exec(code, names)


def test_every_public_name_is_documented(tmp_path):
    hf.save(core(), tmp_path / "a.hframe")
    with hf.edit(tmp_path / "a.hframe") as editor:
        owners = (hf, hf.Channel, hf.Hyperframe, hf.Writer, hf.FrameTable, type(editor))
    names = {name for owner in owners for name in dir(owner) if not name.startswith("_")}
    words = set(re.findall(r"\w+", (DOCS / "python.md").read_text(encoding="utf-8")))
    assert names - words == set()
