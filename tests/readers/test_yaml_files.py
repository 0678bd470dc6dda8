"""YAML aliases work, up to a limit on what they expand to."""

import pytest
from support import drives

import hfcore as hf
from hfcore.text.yaml_files import load_yaml

LISTS = "a0: &a0 [1, 1]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
MERGES = "a0: &a0 {x: 1}\n" + "".join(
    f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}]}}\n" for n in range(1, 40)
)
LONG_TEXT = f"a: &a {'x' * 10_000}\nb: [{'*a, ' * 200}]"


def test_ordinary_aliases_and_merges_are_expanded():
    text = "a: &a {x: 1}\nb: {<<: *a, y: no}\nc: [*a]"
    assert load_yaml(text) == {"a": {"x": 1}, "b": {"x": 1, "y": False}, "c": [{"x": 1}]}
    assert load_yaml(b"names: [no, 010]", as_text=True) == {"names": ["no", "010"]}
    assert load_yaml("") is None


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("text", [LISTS, MERGES, LONG_TEXT, "&a [*a]"], ids=range(4))
def test_aliases_past_the_limit_are_refused(text, as_text):
    with pytest.raises(hf.HyperframeError, match="alias") as raised:
        load_yaml(text, as_text=as_text)
    assert raised.value.code == "too_large"


def test_a_sensor_with_such_a_file_opens_without_calibration(tmp_path):
    root = drives.write_euroc(tmp_path) / "mav0"
    (root / "cam0/sensor.yaml").write_text(LISTS + "T_BS: {data: *a39}\n")
    frame = hf.load(root)
    assert "calibration" not in frame.channels["cam0"].metadata
    (finding,) = frame.context.findings
    assert "cam0/sensor.yaml" in finding.message and "1,000,000 characters" in finding.message
