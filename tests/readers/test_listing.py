"""A folder's listing, which all readers share."""

import os

import numpy as np
import pytest

import hfcore as hf
from hfcore.readers.listing import listing_of
from hfcore.text.sorting import natural, naturally_sorted


@pytest.mark.parametrize(
    "names", [["a10", "a09", "a11"], ["a10", "a9", "A11"], ["1.5", "1.25", "b"], []]
)
def test_names_sort_as_by_their_natural_key(names):
    assert naturally_sorted(names) == sorted(names, key=natural)


def test_entries_are_grouped_by_suffix_in_their_order(tmp_path):
    for name in ("10.png", "9.JPG", "2.png", "a.zarr.zip", "b.zip", ".hidden.png", "png"):
        (tmp_path / name).touch()
    (tmp_path / "inner").mkdir()
    (tmp_path / "linked").symlink_to(tmp_path / "inner")
    (tmp_path / "broken").symlink_to(tmp_path / "absent")
    listing = listing_of(tmp_path)
    assert [p.name for p in listing.with_suffix([".jpg", ".png"])] == ["2.png", "9.JPG", "10.png"]
    assert [path.name for path in listing.ending_in((".zarr.zip",))] == ["a.zarr.zip"]
    assert [path.name for path in listing.folders] == ["inner", "linked"]


def test_a_folder_that_was_just_written_is_sorted_again_only_if_it_changed(tmp_path):
    (tmp_path / "1.png").touch()
    assert listing_of(tmp_path) is listing_of(tmp_path)
    (tmp_path / "2.png").touch()
    assert len(listing_of(tmp_path).paths) == 2


def test_a_folder_that_gets_its_recording_later_becomes_an_episode(tmp_path):
    for name in ("left", "middle", "right"):
        (tmp_path / name).mkdir()
    for name in ("left", "middle"):
        np.savez(tmp_path / name / "steps.npz", action=np.ones((9, 2)))
    os.utime(tmp_path / "right", (1, 1))
    assert hf.episodes(tmp_path) == ["left", "middle"]
    np.savez(tmp_path / "right" / "steps.npz", action=np.ones((9, 2)))
    assert hf.episodes(tmp_path) == ["left", "middle", "right"]
