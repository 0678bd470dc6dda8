from support.soak import Soak
from support.soak_recordings import write_recordings

import hfcore as hf


def test_random_actions_raise_nothing_and_leave_nothing_behind(show, tmp_path):
    """The `soak` benchmark is long enough to reach every panel and tool, and checks that."""
    soak = Soak(show(), write_recordings(tmp_path))
    widgets, _ = soak.run(150, seed=1)
    later, _ = soak.run(250, seed=2)
    assert later <= widgets + 8  # Qt makes a few helpers, such as tooltips, on first use.
    assert all(hf.load(path).channels for path in soak.recordings)
