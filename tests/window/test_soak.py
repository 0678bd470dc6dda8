from support.soak import soak, write_recordings

import hfcore as hf


def test_random_actions_raise_nothing_and_leave_nothing_behind(show, tmp_path):
    ui, recordings = show(), write_recordings(tmp_path)
    widgets, _ = soak(ui, recordings, 200, seed=1)
    later, _ = soak(ui, recordings, 400, seed=2)
    assert later <= widgets + 8  # Qt makes a few helpers, such as tooltips, on first use.
    assert all(hf.load(path).channels for path in recordings)
