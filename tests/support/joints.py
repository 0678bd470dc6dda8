"""Generated commands, and joints that follow them with a known dead time and lag."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

import hfcore as hf

RATE = 1000
"""The robot is simulated at this rate, from 3 s before the recording starts."""


def simulated_times(seconds):
    return np.arange(-3 * RATE, (seconds + 1) * RATE) / RATE


def wandering(rng, times, smoothness=0.3):
    """An operator's smooth, irregular path."""
    path = gaussian_filter1d(rng.normal(size=len(times) // 10 + 1), smoothness * RATE / 10)
    return np.interp(np.arange(len(times)) / 10, np.arange(len(path)), path / path.std())


def gripping(rng, times):
    """Open and closed in turn, for 1.5 to 3 s each."""
    switches = np.cumsum(rng.uniform(1.5, 3, int(times[-1])))
    return np.searchsorted(switches, times) % 2.0


def following(times, command, dead_time, lag=0.0):
    kept = lag * RATE / (1 + lag * RATE)
    lagged = lfilter([1 - kept], [1, -kept], command - command[0]) + command[0]
    return np.interp(times - dead_time, times, lagged)


def sampled(times, columns, rate=30, start=0.0, names=None, noise=0.0, step=0.0, seed=0):
    """A channel of the simulated columns, with noise and an encoder's steps."""
    at = np.arange(start, times[-1] - 1, 1 / rate)
    values = np.column_stack([np.interp(at, times, column) for column in columns])
    values += np.random.default_rng(seed).normal(0, noise, values.shape)
    return hf.Channel(np.round(values / step) * step if step else values, at, columns=names)
