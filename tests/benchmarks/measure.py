import statistics
import subprocess
import sys
import threading
import time
from pathlib import Path


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def in_turn(ours, theirs, times):
    """Medians, taken alternately so that a busy moment on the machine hits both."""
    pairs = [(seconds(ours), seconds(theirs)) for _ in range(times)]
    return tuple(statistics.median(column) for column in zip(*pairs, strict=True))


def python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def verdict(work, measured, target, met):
    return f"| {work} | {measured} | {target} | {'met' if met else '**missed**'} |"


def at_most(work, ours, theirs, ratio):
    measured = f"{ours * 1e3:.1f} ms against {theirs * 1e3:.1f} ms: {ours / theirs:.2f}×"
    return verdict(work, measured, f"≤ {ratio}×", ours <= ratio * theirs)


def faster(work, ours, theirs, ratio):
    measured = f"{ours * 1e3:.3g} ms against {theirs * 1e3:.3g} ms: {theirs / ours:.1f}× as fast"
    return verdict(work, measured, f"≥ {ratio}×", theirs >= ratio * ours)


def within(work, steps, limit_ms):
    median, worst = statistics.median(steps) * 1e3, max(steps) * 1e3
    return verdict(
        work,
        f"median {median:.0f} ms, worst {worst:.0f} ms",
        f"≤ {limit_ms} ms",
        median <= limit_ms,
    )


def private_mb(process="self"):
    """Memory that no file backs. Linux only."""
    status = Path(f"/proc/{process}/status").read_text()
    fields = dict(line.split(":", 1) for line in status.splitlines())
    return int(fields["RssAnon"].split()[0]) / 1000


def peak_private_mb(work, process="self"):
    done, seen = threading.Event(), [private_mb(process)]

    def watch():
        while not done.wait(0.02):
            seen.append(private_mb(process))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        work()
    finally:
        done.set()
        watcher.join()
    return max(seen)
