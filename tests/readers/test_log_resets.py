"""Clock resets in logs: all topics on a clock move together, and no others do."""

import json

import numpy as np
import pytest
from support.log_files import (
    MS,
    START,
    Sent,
    header,
    write_bag,
    write_db3,
    write_mcap,
    write_raw_mcap,
)

import hfcore as hf
from hfcore.timing.resets import SourceTimes, join_runs

SECOND = 10**9
RUN_MS = 3000
# Each topic's times in a run, for each of three runs.
TOPICS = {
    "/fast": [range(0, RUN_MS, 50)] * 3,
    "/late": [(), range(0, RUN_MS, 100), range(0, RUN_MS, 100)],
    "/pausing": [range(0, RUN_MS, 100), (), range(1000, RUN_MS, 100)],
    "/sparse": [[500], [1500], [2500]],
    "/once": [(), (), [0]],
    "/plain": [[200, 2000], (), [100, 2900]],
    "/tf": [range(0, RUN_MS, 250)] * 3,
}
RESETS = {"header": (True, False), "log": (False, True), "both": (True, True)}


def sent(topic, true_ms, capture_ms, receive_ms):
    """A message whose value is the time at which it was truly sent."""
    stamp, receive = header(START + capture_ms * MS, "odom"), START + (receive_ms + 4) * MS
    if topic == "/plain":
        return Sent(topic, "std_msgs/Float64", receive, {"data": true_ms})
    if topic == "/tf":
        move = {"translation": {"x": true_ms}, "rotation": {"w": 1}}
        link = {"header": stamp, "child_frame_id": "base", "transform": move}
        return Sent(topic, "tf2_msgs/TFMessage", receive, {"transforms": [link]})
    return Sent(topic, "sensor_msgs/Range", receive, {"header": stamp, "field_of_view": true_ms})


def runs(reset="both", topics=TOPICS):
    times = [
        (run * RUN_MS + ms, ms, topic)
        for topic, parts in topics.items()
        for run, part in enumerate(parts)
        for ms in part
    ]
    return [
        sent(topic, true_ms, *(ms if resets else true_ms for resets in RESETS[reset]))
        for true_ms, ms, topic in sorted(times)
    ]


def true_ms(name, channel):
    if name == "/tf":
        return [json.loads(t)["transforms"][0]["transform"]["translation"]["x"] for t in channel]
    return channel.to_numpy()[:, 0 if name == "/plain" else 1].tolist()


def check_together(frame):
    for name, channel in frame.channels.items():
        late_ms = 4 * (channel.metadata["clock"] == "receive")
        assert ((channel.timestamps_ns - START) / MS - late_ms).tolist() == true_ms(name, channel)
        assert list(channel.timebase.positions) == list(range(len(channel)))
    if "/tf" in frame.channels:
        late_ms = 4 * (frame.channels["/tf"].metadata["clock"] == "receive")
        pose = frame.transform("odom", "base", f"{START + (7100 + late_ms) * MS}ns")
        assert pose[0, 3] == pytest.approx(7100)


@pytest.mark.parametrize("clock", ["auto", "capture", "receive"])
@pytest.mark.parametrize("reset", RESETS)
def test_all_topics_move_together_and_keep_their_own_times(tmp_path, reset, clock):
    messages = runs(reset)
    frame = hf.load(write_mcap(tmp_path / "a.mcap", messages), clock=clock)
    check_together(frame)
    for name, channel in frame.channels.items():
        own = [message for message in messages if message.topic == name]
        assert channel.receive_time_ns.tolist() == [message.receive for message in own]
        expected = channel.receive_time_ns
        if channel.metadata["clock"] == "capture":
            ms = np.array(true_ms(name, channel), np.int64)
            expected = START + MS * (ms if reset == "log" else ms % RUN_MS)
        assert np.array_equal(channel.raw_timestamps_ns, expected)
    hf.save(frame, tmp_path / "a.hframe")
    for other in ("auto", "capture", "receive"):
        check_together(hf.load(tmp_path / "a.hframe", clock=other))


def test_resets_are_found_in_bags_and_across_their_parts(tmp_path):
    messages = runs()
    check_together(hf.load(write_bag(tmp_path / "a.bag", messages)))
    (tmp_path / "run").mkdir()
    for n, start in enumerate(range(0, len(messages), 100)):
        write_db3(tmp_path / "run" / f"run_{n}.db3", messages[start : start + 100])
    frame = hf.load(tmp_path / "run")
    check_together(frame)
    reported = {finding.channel for finding in hf.check(frame) if finding.kind == "clock_reset"}
    assert reported == TOPICS.keys() - {"/once"}


@pytest.mark.parametrize("reset", RESETS)
def test_a_short_reset_is_found_in_transforms_alone(tmp_path, reset):
    check_together(hf.load(write_mcap(tmp_path / "a.mcap", runs(reset, {"/tf": TOPICS["/tf"]}))))


def test_neighbouring_runs_need_no_topic_in_common(tmp_path):
    whole = range(0, RUN_MS, 100)
    messages = runs("both", {"/a": [whole, (), whole], "/b": [(), whole, whole]})
    check_together(hf.load(write_mcap(tmp_path / "a.mcap", messages)))


@pytest.mark.parametrize("reset", ["header", "both"])
@pytest.mark.parametrize("key", [lambda run, topic: topic, lambda run, topic: (run, topic)])
def test_a_file_that_holds_one_topic_after_the_other(tmp_path, reset, key):
    topics = {"/a": [range(0, RUN_MS, 100)] * 3, "/b": [range(500, 2000, 50)] * 3}
    messages = runs(reset, topics)
    messages.sort(key=lambda m: key(m.fields["field_of_view"] // RUN_MS, m.topic))
    check_together(hf.load(write_mcap(tmp_path / "a.mcap", messages)))


def test_parts_written_in_the_wrong_order_are_no_reset(tmp_path):
    messages = [sent("/a", ms, ms, ms) for ms in range(0, 9000, 100)]
    path = write_mcap(tmp_path / "a.mcap", messages[30:60] + messages[:30] + messages[60:])
    assert true_ms("/a", hf.load(path).channels["/a"]) == list(range(0, 9000, 100))
    times = START + 10 * MS * np.random.default_rng(0).permutation(20_000)
    for clock in join_runs({"a": SourceTimes(times, times, np.arange(len(times)))})["a"]:
        assert np.array_equal(clock.joined_ns, times)


@pytest.mark.parametrize("converted", [False, True])
def test_a_sensor_that_restarts_moves_alone_and_keeps_its_pause(tmp_path, converted):
    messages = []
    for ms in range(0, 9000, 50):
        messages.append(sent("/steady", ms, ms, ms))
        if ms in (1000, 7000):
            messages += [sent("/sparse", ms, ms, ms), sent("/plain", ms, ms, ms)]
        own_ms = ms if ms < 4000 else ms - 5000
        if not 4000 <= ms < 5000:
            messages.append(sent("/restarts", ms, own_ms, own_ms if converted else ms))
        if ms == 8000:
            messages.append(sent("/once", ms, ms, ms))
    check_together(hf.load(write_mcap(tmp_path / "a.mcap", messages)))


def test_a_sensor_that_is_set_to_the_common_clock_takes_no_later_topic_with_it(tmp_path):
    messages = []
    for ms in range(0, 6000, 50):
        messages += [sent("/steady", ms, ms, ms), sent("/set", ms, ms + 8000 * (ms < 3000), ms)]
        if ms >= 4000:
            messages.append(sent("/late", ms, ms, ms))
    frame = hf.load(write_mcap(tmp_path / "a.mcap", messages))
    check_together(hf.Hyperframe({name: frame.channels[name] for name in ("/steady", "/late")}))


def test_runs_that_begin_with_a_backlog_do_not_overlap(tmp_path):
    messages = []
    for run_ms in (0, 10_000):
        messages += [sent("/queued", run_ms + ms, ms, 2000) for ms in range(0, 2000, 100)]
        for ms in range(2000, 10_000, 100):
            messages += [sent(topic, run_ms + ms, ms, ms) for topic in ("/queued", "/fast")]
    check_together(hf.load(write_mcap(tmp_path / "a.mcap", messages)))


def test_a_clock_that_is_set_years_ahead_moves_every_topic(tmp_path):
    messages = []
    for ms in range(0, 6000, 50):
        clock_ms = ms + (ms >= 3000) * 3 * 365 * 86400 * 1000
        topics = ["/fast", "/late"] if ms >= 4000 else ["/fast"]
        messages += [sent(topic, ms, clock_ms, clock_ms) for topic in topics]
    check_together(hf.load(write_mcap(tmp_path / "a.mcap", messages)))


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize("reset", RESETS)
def test_random_runs_with_latency_and_jitter(reset, seed):
    random = np.random.default_rng(seed)
    lengths = random.uniform(4, 40, 4)
    starts = np.cumsum([0, *(lengths[:-1] + random.uniform(0.3, 3, 3))])
    speed = random.choice([0.3, 1, 2]) if reset == "header" else 1
    channels, sent_in = {}, {}
    for name, rate in zip("abcdef", [100, 30, 10, 1, 0.2, 0.05], strict=True):
        kept = [run for run in range(4) if name == "b" or random.random() < 0.7] or [2]
        parts = [
            np.arange(random.uniform(0.01, min(1 / rate, 3)), lengths[n], 1 / rate) for n in kept
        ]
        run, own = np.repeat(kept, list(map(len, parts))), np.concatenate(parts)
        delay = random.uniform(0, 0.15) + random.uniform(0, 0.004, len(own))
        capture, receive = (own + starts[run] * (not resets) for resets in RESETS[reset])
        capture, receive = (
            START + (t * 1e9).astype(int) for t in (capture, receive / speed + delay)
        )
        channels[name] = SourceTimes(capture, receive, (own + starts[run]) / speed + delay)
        sent_in[name] = run
    joined = join_runs(channels)
    run = np.concatenate(list(sent_in.values()))
    for clock in (0, 1):
        raw, times = (
            np.concatenate([getattr(clocks[clock], part) for clocks in joined.values()])
            for part in ("raw_ns", "joined_ns")
        )
        assert all(np.ptp((times - raw)[run == n]) == 0 for n in range(4))
        assert all((np.diff(clocks[clock].joined_ns) > 0).all() for clocks in joined.values())


@pytest.mark.parametrize("sent_at_s", [0, 30])
@pytest.mark.parametrize("clock", ["auto", "receive"])
def test_a_batch_of_transforms_keeps_its_whole_trajectory(tmp_path, sent_at_s, clock):
    first_s = START // SECOND - sent_at_s
    batch = [
        {"timestamp": {"sec": first_s + n, "nsec": 0}, "translation": {"x": n}}
        | {"parent_frame_id": "map", "child_frame_id": child}
        for n in range(31)
        for child in ["car", "cone"][: 1 + (n > 20)]
    ]
    ticks = [
        json.dumps({"timestamp": {"sec": START // SECOND, "nsec": n * 100 * MS}, "x": n})
        for n in range(9)
    ]
    topics = {
        "/tf": ("foxglove.FrameTransforms", b"", [json.dumps({"transforms": batch}).encode()]),
        "/sensor": ("Own", b"", [tick.encode() for tick in ticks]),
    }
    frame = hf.load(write_raw_mcap(tmp_path / "a.mcap", "json", topics), clock=clock)
    # By receive time, the newest transform counts at the message's arrival.
    start_ns = START - 30 * SECOND if clock == "receive" else first_s * SECOND
    for child, seconds in (("car", 1), ("car", 29), ("cone", 25)):
        assert frame.transform("map", child, f"{start_ns + seconds * SECOND}ns")[0, 3] == seconds
    assert "transforms_set_aside" not in [finding.code for finding in hf.check(frame)]
