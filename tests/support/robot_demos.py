"""A small robomimic dataset whose episodes have known idle ends."""

import h5py
import numpy as np

TASKS = ("pick the <b>pear</b>", "open the door", "pick the cube", "close the door")


def write_demos(path):
    """Four episodes of 5 s at 20 Hz. Episode n is still for its first n/2 s, and its last 1 s.

    The odd ones failed.
    """
    times = np.arange(101) / 20
    with h5py.File(path, "w") as file:
        file.attrs["fps"] = 20
        for number, task in enumerate(TASKS):
            moved = np.clip(times, number / 2, 4)
            file[f"data/demo_{number}/obs/joint_pos"] = np.sin(moved[:, None] * [0.2, 0.3])
            file[f"data/demo_{number}"].attrs.update(task=task, success=number % 2 == 0)
    return path
