import argparse
import compileall
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import edits, engine, growth, media, window

ROWS = engine.ROWS | growth.ROWS | window.ROWS | edits.ROWS | media.ROWS

parser = argparse.ArgumentParser(prog="./run bench", description="Rows: " + " ".join(ROWS))
parser.add_argument("rows", nargs="*", default=list(ROWS))
parser.add_argument("--data", type=Path, help="keep the generated recordings (45 GB) here")
parser.add_argument("--here", action="store_true", help="do not start a process for each row")
arguments = parser.parse_args()
if unknown := set(arguments.rows) - set(ROWS):
    parser.error(f"no such row: {' '.join(unknown)}")
if not os.environ.get("DISPLAY") and sys.platform == "linux":
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

# As an installation would, even where Python is told to write no bytecode.
for package in ("hfcore", "hfviewer"):
    compileall.compile_dir(Path(__file__).resolve().parents[2] / package, quiet=1)

with tempfile.TemporaryDirectory() as scratch:
    data = arguments.data or Path(scratch)
    data.mkdir(parents=True, exist_ok=True)
    os.environ["HFVIEWER_HOME"] = str(Path(scratch) / "home")
    for name in arguments.rows:
        if arguments.here:
            for line in ROWS[name](data):
                print(line, flush=True)
        else:
            subprocess.run([sys.executable, "-m", "benchmarks", name, "--here", "--data", data])
