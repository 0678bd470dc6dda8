"""Alignment against independent implementations, on epoch timestamps that a float cannot hold."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation, Slerp

import hfcore as hf
from hfcore.model.coverage import Matcher
from hfcore.model.rules import Settings
from hfcore.timing.matching import METHODS, closest, match

EPOCH = 1403715273262142977


def times(least=1, repeats=True):
    """Small steps make ties and distances equal to the tolerance common; a large one is a gap."""
    steps = st.sampled_from([0] * repeats + [1, 2, 2, 3, 4, 10, 200])
    return st.builds(
        lambda first, steps: EPOCH + first + np.cumsum(steps, dtype=np.int64),
        st.integers(-20, 20),
        st.lists(steps, min_size=least, max_size=25),
    )


tolerances = st.none() | st.integers(0, 12)


def wave(count):
    return np.sin(np.arange(count) * 1.7) * 10


def align(timestamps, targets, method, tolerance=None, values=None, columns=None, **options):
    values = wave(len(timestamps)) if values is None else values
    frame = hf.Hyperframe(
        {"s": hf.Channel(values, timestamps, timestamp_unit="ns", columns=columns)}
    )
    limit = None if tolerance is None else f"{tolerance}ns"
    return frame.align(targets.astype("M8[ns]"), ["s"], method, limit, **options).channels["s"]


@given(times(), times(), tolerances, st.sampled_from(["nearest", "hold"]))
def test_nearest_and_hold_equal_merge_asof(timestamps, targets, tolerance, method):
    right = pd.DataFrame(
        {"t": timestamps, "row": np.arange(len(timestamps)), "v": wave(len(timestamps))}
    )
    direction = "nearest" if method == "nearest" else "backward"
    expected = pd.merge_asof(
        pd.DataFrame({"t": targets}), right, on="t", direction=direction, tolerance=tolerance
    )
    if method == "nearest" and tolerance is None:
        expected.loc[(targets < timestamps[0]) | (targets > timestamps[-1]), ["row", "v"]] = np.nan
    out, rows = (
        align(timestamps, targets, method, tolerance),
        expected["row"].fillna(-1).astype(int),
    )
    assert out.source_index.tolist() == rows.tolist()
    assert out.valid.tolist() == (rows >= 0).tolist()
    assert out.time_error_ns.tolist() == np.where(rows >= 0, timestamps[rows] - targets, 0).tolist()
    np.testing.assert_array_equal(out.to_numpy(), expected["v"])


@given(times(), times(), tolerances, st.booleans(), tolerances)
def test_linear_equals_interp(timestamps, targets, tolerance, extrapolate, max_gap):
    edges = {} if extrapolate else {"left": np.nan, "right": np.nan}
    expected = np.interp(targets - EPOCH, timestamps - EPOCH, wave(len(timestamps)), **edges)
    for row, target in enumerate(targets):
        distance = np.abs(timestamps - target).min()
        between = distance > 0 and timestamps[0] < target < timestamps[-1]
        gap = (
            timestamps[timestamps > target][0] - timestamps[timestamps < target][-1]
            if between
            else 0
        )
        if (tolerance is not None and distance > tolerance) or (max_gap and gap > max_gap):
            expected[row] = np.nan
    limit = f"{max_gap}ns" if max_gap else None
    out = align(
        timestamps, targets, "linear", tolerance, allow_extrapolate=extrapolate, max_gap=limit
    )
    np.testing.assert_allclose(out.to_numpy(), expected, atol=1e-12)
    assert out.valid.tolist() == np.isfinite(expected).tolist()


@pytest.mark.parametrize("method", ["nearest", "hold", "linear"])
@pytest.mark.parametrize(("samples", "frames"), [(400_000, 300_000), (5000, 300_000)])
def test_many_blocks_on_several_threads_give_the_same(method, samples, frames):
    rng = np.random.default_rng(0)
    timestamps, targets = (EPOCH + np.sort(rng.integers(0, 10**6, n)) for n in (samples, frames))
    out = align(timestamps, targets, method, 2, allow_extrapolate=False)
    right = pd.DataFrame({"t": timestamps, "v": wave(samples)})
    direction = "backward" if method == "hold" else "nearest"
    left = pd.DataFrame({"t": targets})
    expected = pd.merge_asof(left, right, on="t", direction=direction, tolerance=2)["v"]
    if method == "linear":
        line = np.interp(targets - EPOCH, timestamps - EPOCH, wave(samples), np.nan, np.nan)
        expected = np.where(expected.isna(), np.nan, line)
    np.testing.assert_allclose(out.to_numpy(), expected, atol=1e-12)


@given(times(repeats=False), times(repeats=False), st.integers(0, 300))
def test_unique_equals_greedy_pairing(timestamps, targets, tolerance):
    pairs = sorted(
        (abs(s - t), i, j) for i, t in enumerate(targets) for j, s in enumerate(timestamps)
    )
    expected = [-1] * len(targets)
    for distance, i, j in pairs:
        if distance <= tolerance and expected[i] < 0 and j not in expected:
            expected[i] = j
    assert align(timestamps, targets, "unique", tolerance).source_index.tolist() == expected


@given(times(), times())
def test_unique_uses_no_sample_twice_where_timestamps_repeat(timestamps, targets):
    out = align(timestamps, targets, "unique", 10**6)
    used = out.source_index[out.valid].tolist()
    assert len(used) == len(set(used)) == min(len(timestamps), len(targets))


def test_unique_gives_the_published_tum_pairs(real):
    folder = real / "datasets/tum-fr1-xyz-lists"
    frame = hf.load(folder)
    depth = frame.align("rgb", ["depth"], "unique", "20ms", missing="drop").channels["depth"]
    found = zip(depth.timestamps_ns, depth.timestamps_ns + depth.time_error_ns, strict=True)
    lines = (folder / "orbslam2_associations_fr1_xyz.txt").read_text().splitlines()
    published = [tuple(int(t.replace(".", "")) * 1000 for t in x.split()[::2]) for x in lines]
    assert len(published) == 792
    assert list(found) == published


@given(times(), times())
def test_collect_hands_out_each_sample_once(timestamps, targets):
    out = align(timestamps, targets, "collect")
    for row, (low, high) in enumerate(zip([0, *targets], targets, strict=False)):
        expected = wave(len(timestamps))[(timestamps > low) & (timestamps <= high)]
        assert out[row].tolist() == expected.tolist()
        assert out.valid[row] == bool(len(expected))


@given(times(), times(least=2, repeats=False))
def test_mean_takes_the_samples_closest_to_each_target(timestamps, targets):
    owner = np.abs(timestamps[:, None] - targets).argmin(axis=1)
    reach = 2 * (targets[0] - timestamps) <= targets[1] - targets[0]
    reach &= 2 * (timestamps - targets[-1]) <= targets[-1] - targets[-2]
    groups = [wave(len(timestamps))[reach & (owner == row)] for row in range(len(targets))]
    expected = [group.mean() if len(group) else np.nan for group in groups]
    np.testing.assert_allclose(
        align(timestamps, targets, "mean", 0).to_numpy(), expected, atol=1e-12
    )


@given(times(least=2, repeats=False), times())
def test_spline_is_the_polynomial_through_the_neighbours(timestamps, targets):
    out, values = align(timestamps, targets, "spline"), wave(len(timestamps))
    assert out.valid.tolist() == align(timestamps, targets, "linear").valid.tolist()
    for row in np.flatnonzero(out.valid):
        left = np.searchsorted(timestamps, targets[row], "right") - 1
        near = slice(max(left - 1, 0), left + 3)
        fit = np.polyfit(timestamps[near] - targets[row], values[near], len(values[near]) - 1)
        assert out[row] == pytest.approx(fit[-1], rel=1e-6, abs=1e-6)


@given(st.integers(0, 10**6), times(least=2, repeats=False))
def test_quaternions_are_slerped_whatever_their_signs(seed, timestamps):
    rng = np.random.default_rng(seed)
    turns = Rotation.from_quat(rng.normal(size=(len(timestamps), 4)))
    stored = turns.as_quat()[:, [3, 0, 1, 2]] * rng.choice([-1, 1], (len(timestamps), 1))
    targets = np.sort(rng.integers(timestamps[0], timestamps[-1] + 1, 10))
    out = align(timestamps, targets, "linear", values=stored, columns=["qw", "qx", "qy", "qz"])
    found = out.select("orientation").to_numpy()
    expected = Slerp(timestamps - EPOCH, turns)(targets - EPOCH).as_quat()
    np.testing.assert_allclose(np.abs((found * expected).sum(axis=1)), 1, atol=1e-9)


@given(times(least=0), times(least=0), st.sampled_from(METHODS), st.integers(0, 12))
def test_the_coverage_curve_agrees_with_align(timestamps, targets, method, tolerance):
    frame = hf.Hyperframe({"s": hf.Channel(wave(len(timestamps)), timestamps, timestamp_unit="ns")})
    coverage = Matcher(frame).coverage(Settings(targets.astype("M8[ns]"), ("s",), method))
    out = align(timestamps, targets, method, tolerance)
    share = coverage.curve("s", np.array([tolerance]))[0]
    assert round(share * len(targets)) == out.valid.sum()
    assert len(out.to_numpy()) == len(targets)


@given(times(), times())
def test_the_playhead_picks_the_sample_that_align_would(timestamps, targets):
    expected = match(timestamps, targets, "nearest").index.tolist()
    assert [closest(timestamps, int(target)) for target in targets] == expected
