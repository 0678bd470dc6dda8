"""Playing and stepping backwards."""

import gc
import weakref

import pytest
from support.video_files import number_of, write_video

from hfcore.readers.video import frames, prefetch


@pytest.fixture
def video(show, tmp_path, monkeypatch):
    monkeypatch.setattr(frames, "CACHED_BYTES", 0)
    monkeypatch.setattr(prefetch, "_SHORT_GOP", 0)
    return show(write_video(tmp_path / "camera.mp4", range(60)))


def test_playing_backwards_stops_at_the_start_and_starts_again_from_the_end(video):
    playhead = video.playhead
    playhead.seek_sample("camera", 5)
    video.key("Shift+Space")
    video.wait_until(lambda: not playhead.playing)
    video.wait()
    assert number_of(video.panel("camera").shown.image) == 0
    playhead.play(True, backwards=True)
    assert playhead.row_of("camera") == 59
    video.window.actions_by_name["play"].trigger()
    assert not playhead.playing
    playhead.play(True)
    assert not playhead.backwards


def test_a_loop_plays_backwards_within_its_range(video):
    playhead, times = video.playhead, []
    video.session.selection.set(range_ns=(10**9, 11 * 10**8))
    playhead.set_mode(loop=True)
    playhead.seek(10**9)
    playhead.moved.connect(lambda: times.append(playhead.time_ns))
    playhead.play(True, backwards=True)
    video.wait_until(lambda: len(times) > 20)
    assert playhead.playing and all(10**9 <= time_ns < 11 * 10**8 for time_ns in times)


def test_steps_back_are_decoded_ahead_until_the_recording_closes(video, monkeypatch):
    panel, workers = video.panel("camera"), video.session.workers
    video.key("End")
    monkeypatch.setattr(frames.VideoFrames, "_decode_up_to", None)
    for row in range(58, 20, -1):
        video.wait_until(lambda: not workers.unwatched)
        video.key("Left")
        assert number_of(panel.shown.image) == row
    prefetcher = weakref.ref(panel._prefetch._prefetcher)
    video.act("close")
    video.wait_until(lambda: not workers.unwatched)
    gc.collect()
    assert prefetcher() is None
