"""Every Python example in the README and the docs runs. Those of one page run in order."""

import re
import shutil
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path
from textwrap import dedent
from types import SimpleNamespace

import pytest
from support.doc_files import WRITERS
from support.recordings import core

import hfcore as hf
from hfcore.demo import demo_frame

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
BLOCK = re.compile(r"^ *```+ *py[^\n]*\n(.*?)^ *```", re.MULTILINE | re.DOTALL | re.IGNORECASE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
    if BLOCK.search(page.read_text(encoding="utf-8"))
]


def batches(dataset, batch_size, collate_fn, num_workers=0):
    """What a `DataLoader` does, for where PyTorch, which is very large, is not installed."""
    for start in range(0, len(dataset), batch_size):
        yield collate_fn([dataset[n] for n in range(len(dataset))[start : start + batch_size]])


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    path = tmp_path_factory.mktemp("demo") / "warehouse.hframe"
    hf.save(demo_frame(), path)
    return path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, request, capsys, qapp):
    monkeypatch.chdir(tmp_path)
    if not find_spec("torch"):
        monkeypatch.setitem(sys.modules, "torch.utils.data", SimpleNamespace(DataLoader=batches))
    text, names = page.read_text(encoding="utf-8"), {}
    blocks = list(BLOCK.finditer(text))
    source = "".join(block[1] for block in blocks)
    for name, write in WRITERS.items():
        is_made_by_page = re.search(rf'(save|Writer)\([^"\n]*"{re.escape(name)}"', source)
        if f'"{name}"' in source and not is_made_by_page:
            write(tmp_path / name)
    if on_demo := '"warehouse.hframe"' in source:
        shutil.copy(request.getfixturevalue("demo"), tmp_path)
    for block in blocks:
        # The padding makes a failure name its line in the page.
        padding = "\n" * text.count("\n", 0, block.start(1))
        exec(compile(padding + dedent(block[1]), page, "exec"), names)
    if on_demo:
        assert re.search(r"# (camera is stamped.*)", source)[1] in capsys.readouterr().out
    if "def read(path, options)" in source:
        (tmp_path / "a.acme").write_bytes(bytes(32))
        assert names["detect"](tmp_path / "a.acme")
        assert len(names["read"](tmp_path / "a.acme", None).channels["gyro"]) == 1


def test_the_package_and_the_code_have_one_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert project["version"] == hf.__version__


def test_every_public_name_is_documented(tmp_path):
    hf.save(core(), tmp_path / "a.hframe")
    with hf.edit(tmp_path / "a.hframe") as editor:
        owners = (hf, hf.Channel, hf.Hyperframe, hf.Writer, hf.FrameTable, type(editor))
    names = {name for owner in owners for name in dir(owner) if not name.startswith("_")}
    words = set(re.findall(r"\w+", (DOCS / "python.md").read_text(encoding="utf-8")))
    assert names - words == set()
