import csv
import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.small_recordings import content, drive, saved

import hfcore as hf
from hfcore.batch.fleet import run_batch
from hfcore.cli import main
from hfcore.exporters.recipe import Recipe
from hfcore.readers.base import Options


def batch(*words):
    return main(["batch", *map(str, words), "--jobs", "1"])


def summary(folder, *names):
    with (folder / "summary.csv").open(encoding="utf-8", newline="") as file:
        return [tuple(row[name] for name in names) for row in csv.DictReader(file)]


@pytest.fixture
def fleet(tmp_path):
    good = saved(tmp_path, drive(), "a.hframe")
    gappy = saved(tmp_path, drive(imu_gap=(5, 12)), "b<i>.hframe")
    (tmp_path / "c.hframe").write_bytes(good.read_bytes()[:500])
    return [good, gappy, tmp_path / "c.hframe"]


def test_a_bad_file_stops_no_other_and_a_rerun_skips_what_is_done(fleet, tmp_path, capsys):
    out = tmp_path / "out"
    words = ["export", *fleet, "-o", out, "--tolerance", "5ms", "--json"]
    assert batch(*words) == 1
    assert summary(out, "status", "frames", "dropped") == [
        ("failed", "0", "0"), ("fine", "13", "7"), ("fine", "20", "0")
    ]  # fmt: skip
    (line,) = capsys.readouterr().err.splitlines()
    assert "c.hframe" in line and len(hf.load(out / "b_i_.hframe").channels["imu"]) == 13
    before = content(out / "a.hframe")
    fleet[2].write_bytes(fleet[0].read_bytes())
    with hf.edit(fleet[1]) as editor:
        editor.trim(stop="+0.3s")
        editor.save()
    assert batch(*words) == 1, "an output from older edits is not replaced unasked"
    done = {o["output"]: (o["skipped"], o["message"]) for o in json.loads(capsys.readouterr().out)}
    assert done["a.hframe"][0] and not done["c.hframe"][0] and "--overwrite" in done[""][1]
    assert batch(*words, "--overwrite") == 0
    assert summary(out, "frames") == [("3",), ("20",), ("20",)]
    assert content(out / "a.hframe") == before


def test_checks_are_listed_worst_first_with_a_report_each(fleet, tmp_path):
    out = tmp_path / "out"
    assert batch("check", *fleet, tmp_path / "absent.mcap", "-o", out, "--max-gap", "0.2s") == 1
    assert summary(out, "status", "output") == [
        ("failed", ""), ("failed", ""), ("errors", "b_i_.html"), ("fine", "a.html")
    ]  # fmt: skip
    page = (out / "summary.html").read_text("utf-8")
    assert page.index("b&lt;i&gt;") < page.index('href="./a.html"') and "<i>" not in page
    assert "At most 200 ms" in (out / "b_i_.html").read_text("utf-8")


def test_recordings_of_one_name_get_an_output_each_and_split_whole(tmp_path):
    paths = [saved(tmp_path / str(n), drive(4)) for n in range(4)]
    recipe = Recipe(validation=0.25)
    outcomes = run_batch(paths, tmp_path / "out", recipe, Options(), jobs=2)
    sides = [set(hf.load(tmp_path / "out" / o.output).channels["split"]) for o in outcomes]
    assert sorted(map(list, sides)) == [["train"], ["train"], ["train"], ["val"]]


class Fatal(type(Path())):
    """A path that ends the process that it is sent to."""

    def __reduce__(self):
        return os._exit, (1,)


def test_a_worker_that_dies_fails_only_its_own_recording(fleet, tmp_path):
    paths = [Fatal(fleet[1]), fleet[0]]
    outcomes = run_batch(paths, tmp_path / "out", Recipe(), Options(), jobs=1)
    assert [(o.status, o.frames) for o in outcomes] == [("failed", 0), ("fine", 20)]
    assert "its worker died" in outcomes[0].message


def test_a_dask_cluster_survives_a_killed_worker(tmp_path):
    distributed = pytest.importorskip("distributed")
    paths = [saved(tmp_path, drive(150), f"{n}.hframe") for n in range(4)]
    out = tmp_path / "out"
    local = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, **local) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
        ThreadPoolExecutor(1) as thread,
    ):
        (victim,) = client.run(os.getpid).values()
        words = ["batch", "export", *paths, "-o", out, "--format", "folder"]
        words += ["--scheduler", cluster.scheduler_address]
        running = thread.submit(main, list(map(str, words)))
        while not running.done() and not list(out.glob(".*.partial")):
            time.sleep(0.002)
        assert not running.done()
        os.kill(victim, getattr(signal, "SIGKILL", signal.SIGTERM))
        assert running.result(120) == 0
        assert victim not in client.run(os.getpid).values()
    assert summary(out, "status", "frames") == [("fine", "150")] * 4
    assert len(list(out.rglob("*.png"))) == 600 and not list(out.glob(".*.partial"))
