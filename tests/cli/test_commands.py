import json
import subprocess
import sys

import h5py
import numpy as np
import pytest
from support import rigs
from support.small_recordings import START_NS, boxes, content, demos, drive, saved, store

import hfcore as hf
from hfcore.cli import main


@pytest.fixture
def run(capfd):
    """Runs a command, checks its status, and gives what it printed."""

    def run(*words, status=0):
        got, (out, err) = main(list(map(str, words))), capfd.readouterr()
        assert got == status, err
        if status == 2:
            assert out == "" and len(err.splitlines()) == 1 and err.startswith("hfcore: ")
            return err
        return json.loads(out) if "--json" in words else out

    return run


def test_info(run, tmp_path):
    path = saved(tmp_path)
    assert "64×48 · 10 Hz" in run("info", path)
    facts = run("info", path, "--json")
    assert (facts["start_ns"], facts["duration_s"]) == (START_NS, 1.99)
    assert list(facts["channels"]) == ["camera", "imu"] and facts["metadata"]["robot"] == "rover"


def test_the_options_of_load_are_flags(run, tmp_path):
    facts = run("info", demos(tmp_path, rate=None), "--episode", 2, "--rate", 20, "--json")
    assert (facts["episode"], facts["duration_s"], len(facts["episodes"])) == ("demo_2", 0.45, 3)


def test_thresholds_set_the_status_of_check(run, tmp_path):
    path = saved(tmp_path, drive(imu_gap=(5, 8)))
    assert "0 errors" in run("check", path, "--deep", "--max-gap", "1s", "--min-coverage", 0.8)
    assert "covers 85.0%" in run(
        "check", path, "--min-coverage", 0.9, "--tolerance", "5ms", status=1
    )
    result = run("check", path, "--max-gap", "0.2s", "--json", status=1)
    worst = result["findings"][0]
    assert (result["errors"], worst["kind"], worst["channel"]) == (1, "gap", "imu")
    assert (worst["start_ns"], worst["stop_ns"]) == (START_NS + 490 * 10**6, START_NS + 800 * 10**6)


def test_the_report_is_one_page_that_needs_nothing_else(run, tmp_path):
    run("check", saved(tmp_path, drive(imu_gap=(5, 8))), "--report", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "imu" in page and "gap" in page and 'src="http' not in page and "<link" not in page


@pytest.fixture
def late(tmp_path):
    """Two gyros, of which `wrist` is stamped 40 ms late."""
    chance = np.random.default_rng(3)
    angles, times = rigs.wander(chance, 12), np.arange(0, 12, 0.01)
    channels = {
        "imu": rigs.gyro(chance, angles, times),
        "wrist": rigs.gyro(chance, angles, times[::2], times[::2] + 0.04),
    }
    return saved(tmp_path, hf.Hyperframe(channels))


def test_sync_measures_and_applying_twice_changes_nothing(run, late):
    words, before = ("sync", late, "--reference", "imu"), content(late)
    imu, wrist = run(*words, "--json")["sensors"]
    assert (imu["status"], wrist["status"], wrist["applied"]) == ("reference", "measured", False)
    assert wrist["offset"] == pytest.approx(-0.04, abs=0.001) and content(late) == before
    run("check", late, "--max-offset", "10ms", status=1)
    assert "Corrected wrist" in run(*words, "--apply")
    after, frame = content(late), hf.load(late)
    assert abs(frame.channels["wrist"].timestamps_ns[0] - rigs.EPOCH_NS) < 10**6
    assert "Nothing was changed" in run(*words, "--apply") and content(late) == after
    run("check", late, "--max-offset", "10ms")


def test_the_report_lists_a_wrong_clock_once_with_or_without_a_deep_check(run, late, tmp_path):
    counts = []
    for name, flags in (("quick.html", []), ("deep.html", ["--deep"])):
        run("check", late, "--report", tmp_path / name, *flags)
        counts.append((tmp_path / name).read_text("utf-8").count("wrist is stamped 40.0 ms late"))
    assert counts[0] == counts[1] > 0


def test_sync_corrects_all_episodes_from_one(run, late, tmp_path):
    with h5py.File(path := tmp_path / "demos.h5", "w") as file:
        for episode in range(3):
            for name, channel in hf.load(late).channels.items():
                group = file.create_group(f"data/demo_{episode}/{name}")
                group["gyro"], group["timestamps"] = channel.to_numpy(), channel.timestamps_ns
    run("sync", path, "--all-episodes", status=2)
    assert "in 3 episodes" in run("sync", path, "--apply", "--all-episodes", "--episode", "1")
    for episode in range(3):
        firsts = [
            channel.timestamps_ns[0] for channel in hf.load(path, episode=episode).channels.values()
        ]
        assert firsts == pytest.approx([rigs.EPOCH_NS] * 2, abs=10**6, rel=0)


def test_sync_says_that_a_reference_column_needs_a_channel(tmp_path, capfd):
    path = saved(tmp_path, rigs.trial(1, related=False)[0])
    assert main(["sync", str(path), "--reference-column", "gyro"]) == 0
    assert "--reference-column is ignored" in capfd.readouterr().err


def test_sync_applies_nothing_unreliable(run, tmp_path):
    path = saved(tmp_path, rigs.trial(1, related=False)[0])
    result = run("sync", path, "--channel", "a", "--reference", "b", "--apply", "--json")
    assert (result["sensors"][0]["status"], result["saved"]) == ("unreliable", None)


@pytest.mark.parametrize("suffix", ["hframe", "h5", "zarr"])
def test_convert_takes_every_episode_with_its_edits(run, tmp_path, suffix):
    with hf.edit(path := demos(tmp_path), episode=1) as editor:
        editor.set_box(editor.add_track("obs/image", "cube"), 2, (1, 2, 3, 4))
        editor.save()
    out = tmp_path / f"out.{suffix}"
    run("convert", path, "-o", out)
    frame = hf.load(out, episode=1)
    assert len(hf.episodes(out)) == 3 and boxes(frame, "obs/image") == {2: [(1, 2, 3, 4)]}
    assert frame.channels["actions"][7].tolist() == [1, 7]
    assert "--overwrite" in run("convert", path, "-o", out, status=2)
    run("convert", path, "-o", out, "--episode", 0, "--overwrite")
    assert hf.episodes(out) == []


def test_export_saves_a_recipe_that_flags_override(run, tmp_path):
    path, recipe = saved(tmp_path, drive(imu_gap=(5, 8))), tmp_path / "recipe.json"
    words = ("--tolerance", "imu=5ms", "--method", "nearest", "--save-recipe", recipe)
    said = run("export", path, "-o", tmp_path / "a.h5", *words)
    assert "Wrote 17 frames" in said and "3 lacking imu" in said
    run("export", path, "-o", tmp_path / "b.h5", "--recipe", recipe, "--missing", "keep")
    assert hf.load(tmp_path / "b.h5").channels["imu"].valid.sum() == 17


def test_labels_import_saves_beside_the_source_or_where_asked(run, tmp_path):
    (folder := tmp_path / "theirs").mkdir()
    path, file = store(folder, "sidecar"), tmp_path / "gt.txt"
    file.write_text("3,1,1,2,3,4,1,1,1\n")
    folder.chmod(0o555)
    assert "-o NAME.edits.hframe" in run("labels", "import", path, file, status=2)
    folder.chmod(0o755)
    assert hf.edit(path).recoverable == 0
    assert "Imported 1 box on 1 frame" in run("labels", "import", path, file)
    assert "already" in run("labels", "import", path, file)
    file.write_text("4,1,1,2,3,4,1,1,1\n")
    run("labels", "import", path, file, "-o", tmp_path / "mine.edits.hframe")
    assert list(boxes(hf.load(folder / "theirs.h5.edits.hframe"))) == [2]
    assert list(boxes(hf.load(path))) == [2, 3]


def test_demo_writes_the_demo(run, tmp_path, monkeypatch):
    monkeypatch.setattr("hfcore.demo.demo_frame", lambda progress: drive())
    assert ".hframe, .h5 or .zarr" in run("demo", tmp_path / "demo.mp4", status=2)
    run("demo", tmp_path / "demo.h5")
    assert len(hf.load(tmp_path / "demo.h5").channels["camera"]) == 20


COMMANDS = [
    "info {}",
    "check {}",
    "sync {}",
    "convert {} -o a.h5",
    "export {} -o a",
    "labels import {} a",
]


@pytest.mark.parametrize("command", COMMANDS)
def test_bad_input_gets_one_line_that_names_it(run, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    files = {f"empty.{suffix}": b"" for suffix in ("hframe", "h5", "mcap", "bag", "csv", "mp4")}
    files |= {f"cut.{s}": store(tmp_path, s).read_bytes()[:900] for s in ("hframe", "h5")}
    files["unknown.xyz"] = bytes(range(256))
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    (tmp_path / "folder").mkdir()
    for name in (*files, "folder", "absent.hframe"):
        assert name in run(*command.format(name).split(), status=2)
    assert not list(tmp_path.glob("a*"))


@pytest.mark.parametrize(
    "command",
    [
        "",
        "inspect run.hframe",
        "info",
        "info run.hframe --clock sundial",
        "info run.hframe --episode 3",
        "check run.hframe --max-gap soon",
        "check run.hframe --min-coverage 90",
        "check run.hframe --report run.hframe",
        "sync run.hframe --reference gps",
        "sync run.hframe --search far",
        "convert run.hframe -o run.hframe --overwrite",
        "convert run.hframe -o run.hframe.edits.hframe",
        "convert run.hframe -o run.hframe/a.h5",
        "export run.hframe",
        "export run.hframe -o a --tolerance -1",
        "export run.hframe -o a --start noon",
        "export run.hframe -o a --target 0Hz",
        "export run.hframe -o a --recipe run.hframe",
        "export run.hframe -o a --recipe absent.json",
        "labels import run.hframe",
        "labels import run.hframe absent.xml",
        "batch export run.hframe -o a --format tfrecord",
        "batch check run.hframe -o run.hframe",
    ],
)
def test_bad_usage_gets_one_line_and_changes_nothing(run, tmp_path, monkeypatch, command):
    monkeypatch.chdir(saved(tmp_path).parent)
    before = content(tmp_path)
    run(*command.split(), status=2)
    assert content(tmp_path) == before


def test_as_a_program(tmp_path):
    command = [sys.executable, "-m", "hfcore", "info", tmp_path / "absent.mcap"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
