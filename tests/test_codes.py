"""Findings and errors say what they are in codes and options, so that nothing parses English."""

import ast
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import hfcore as hf
from hfviewer.widgets.flags import _FIELDS, without_flags


def test_a_finding_keeps_its_code_and_options_through_a_save(tmp_path):
    np.savez(tmp_path / "a.npz", a=np.zeros((5, 2)))
    hf.save(hf.load(tmp_path / "a.npz"), tmp_path / "a.hframe")
    for name in ("a.npz", "a.hframe"):
        (finding,) = hf.check(hf.load(tmp_path / name))
        assert (finding.kind, finding.code, finding.options) == ("assumed", "no_time", ("rate",))
    assert without_flags(finding).endswith("with “Rate”.")


def test_an_error_keeps_its_code_and_options_between_processes(tmp_path):
    (path := tmp_path / "a.csv").write_text("time,x\n1,2\n2,3\n3,4\n")
    with pytest.raises(hf.HyperframeError) as raised:
        hf.load(path, time_column="clock")
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.code, error.options) == ("undecided", ("time_column",))
    assert str(error) == str(raised.value) and str(error).count(str(path)) == 1


def test_a_file_is_named_even_if_its_name_is_a_word_of_the_message(tmp_path):
    (path := tmp_path / "rows").mkdir()
    (path / "rgb.txt").write_text("1.0 a.png\n")
    with pytest.raises(hf.HyperframeError, match="no episodes") as raised:
        hf.load(path, episode=3)
    assert raised.value.path == path


def test_text_that_only_looks_like_a_flag_is_left_alone():
    assert without_flags(hf.HyperframeError("no label 'a --rate'")) == "no label 'a --rate'"


def test_every_remedy_that_names_a_field_declares_its_option():
    undeclared, seen = [], 0
    for file in Path(hf.__file__).parent.rglob("*.py"):
        functions = ast.walk(ast.parse(file.read_bytes())) if "cli" not in file.parts else ()
        for function in (node for node in functions if isinstance(node, ast.FunctionDef)):
            texts = [str(n.value) for n in ast.walk(function) if isinstance(n, ast.Constant)]
            flags = re.findall(r" --([a-z-]+)", " ".join(texts))
            options = {flag.replace("-", "_") for flag in flags} & _FIELDS.keys()
            seen += len(options)
            undeclared += [(file.name, function.name, name) for name in options - set(texts)]
    assert seen > 20 and undeclared == []
