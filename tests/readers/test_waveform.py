"""The waveform behind a loudness channel."""

import wave

import numpy as np
import pytest

import hfcore as hf
from hfcore.model.fields import has_waveform, waveform
from hfcore.readers.video import sound

RATE = 8000


def write_wav(path, values):
    with wave.open(str(path), "wb") as file:
        file.setparams((values.shape[1], 2, RATE, 0, "NONE", ""))
        file.writeframes(values.astype("<i2").tobytes())
    return path


def loudness_of(path):
    (channel,) = hf.load(path).channels.values()
    return channel


@pytest.mark.parametrize("width", [1, 2, 4])
def test_a_waveform_has_the_files_samples(tmp_path, width):
    values = np.random.default_rng(0).integers(-30000, 30000, (RATE, width))
    loudness = loudness_of(write_wav(tmp_path / "a.wav", values))
    whole, part = waveform(loudness), waveform(loudness[100:120])
    assert has_waveform(loudness) and whole.sample_rate == RATE
    assert np.array_equal(whole.to_numpy() * 2**15, values)
    assert np.array_equal(part.to_numpy() * 2**15, values[4000:4800])
    assert np.array_equal(part.timestamps_ns, whole.timestamps_ns[4000:4800])
    assert not has_waveform(whole) and waveform(whole) is None


def test_a_waveform_is_on_the_corrected_clock(tmp_path):
    path = write_wav(tmp_path / "a.wav", np.ones((RATE, 1)))
    with hf.edit(path) as editor:
        editor.set_clock("a/loudness", "2s", 5000)
    loudness = loudness_of(path)[150:]
    # A loudness sample lies in the middle of its 40 samples of sound.
    assert np.abs(waveform(loudness).timestamps_ns[20::40] - loudness.timestamps_ns).max() <= 1


def test_a_long_sound_is_resampled_in_place_and_without_aliasing(tmp_path, monkeypatch):
    monkeypatch.setattr(sound, "MAX_SAMPLES", RATE)
    times = np.arange(4 * RATE) / RATE
    low, high = (np.sin(2 * np.pi * hertz * times) for hertz in (200, 3300))
    found = waveform(loudness_of(write_wav(tmp_path / "a.wav", (low + high)[:, None] * 2**13)))
    assert (len(found), found.sample_rate, found.metadata) == (RATE, 2000, {"recorded_rate": RATE})
    expected = np.sin(2 * np.pi * 200 * found.timestamps) / 4
    assert np.abs(found.to_numpy()[:, 0] - expected)[50:-50].max() < 0.002
