"""A plot reads a large signal from its file for each close view, and the file may have shrunk."""

import os
import sys

import numpy as np
import pytest

import hfcore as hf
from hfcore.model import file_array
from hfviewer.panels.plot.sources import Source


@pytest.mark.skipif(sys.platform == "win32", reason="a mapped file cannot be shortened")
def test_curves_notice_that_their_file_was_shortened(tmp_path, monkeypatch):
    monkeypatch.setattr(file_array, "LARGEST_COPY", 1000)
    np.save(path := tmp_path / "a.npy", np.zeros((5000, 3), int))
    curves = Source(hf.load(path, rate=100).channels["a"])
    assert curves.read(range(4000, 4002), [0]).tolist() == [[0], [0]]
    os.truncate(path, 2000)
    with pytest.raises(hf.HyperframeError, match="changed"):
        curves.read(range(4000, 4002), [0])
