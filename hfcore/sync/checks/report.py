"""A self-contained HTML report on whether a recording can be trusted."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from html import escape

import numpy as np

from hfcore.model.channel import outline
from hfcore.model.coverage import Coverage
from hfcore.model.finding import SEVERITIES, Finding
from hfcore.model.frame import Hyperframe
from hfcore.model.frame_data import sensors as sensor_channels
from hfcore.sync.offset.clocks import Clocks, SensorSync
from hfcore.timing.matching import runs
from hfcore.timing.units import SECOND, Array, clock_text, counted, span_text

_LEFT, _CELLS, _RIGHT, _ROW = 190, 720, 70, 24
_STYLE = """
:root{color-scheme:light dark;--ink:#1d232b;--dim:#5d6875;--page:#f4f6f8;--card:#fff;--line:#dfe4ea;
--good:#2a9478;--bad:#d2452f;--warn:#9a6700;--off:#aab3be}
@media(prefers-color-scheme:dark){:root{--ink:#e3e8ee;--dim:#97a3b1;--page:#14181d;--card:#1d232b;
--line:#303944;--good:#36a98a;--bad:#ff735c;--warn:#e5b143;--off:#55606d}}
body{margin:0;background:var(--page);color:var(--ink);font:15px/1.5 system-ui,sans-serif}
main{max-width:1040px;margin:auto;padding:32px 20px}
h1{margin:0;font-size:26px;overflow-wrap:anywhere}h2{margin:0 0 8px;font-size:17px}
p{margin:4px 0 12px;color:var(--dim)}
section,.tile{background:var(--card);border:1px solid var(--line);border-radius:10px;
padding:16px 20px;margin-top:16px;overflow-x:auto}
.tiles{display:flex;gap:0 16px;flex-wrap:wrap}.tile{flex:1 1 180px;color:var(--dim)}
.tile b{display:block;font-size:22px;color:var(--ink)}
table{width:100%;border-collapse:collapse;font-variant-numeric:tabular-nums}
th{text-align:left;font-size:13px;font-weight:500;color:var(--dim)}
th,td{padding:6px 16px 6px 0;vertical-align:top}td{border-top:1px solid var(--line)}
.tag{font-weight:600;white-space:nowrap;color:var(--dim)}.error{color:var(--bad)}
.warning,.unreliable{color:var(--warn)}.measured{color:var(--good)}
svg{width:100%;min-width:640px}text{fill:var(--dim);font-size:12px}
.present{fill:var(--good)}.missing{fill:var(--bad)}.excluded{fill:var(--off)}
"""


def report_html(
    frame: Hyperframe,
    findings: Sequence[Finding],
    coverage: Coverage,
    clocks: Clocks,
) -> str:
    names = [path.name for path in frame.context.paths] or ["Recording"]
    episode = frame.context.episode
    title = escape(" + ".join(names) + (f", episode {episode}" if episode else ""))
    counts = Counter(finding.severity for finding in findings)
    tally = ", ".join(counted(counts[level], level) for level in SEVERITIES if counts[level])
    others = sum(sensor.status != "reference" for sensor in clocks.sensors)
    tiles = (
        (tally or "None", "findings"),
        (f"{int(coverage.complete.sum()):,} of {coverage.candidates:,}", "frames complete"),
        (f"{len(clocks.measured)} of {others}" if others else "None", "clocks measured"),
    )
    channels = sensor_channels(frame.channels)
    parts = [
        f"<h1>{title}</h1>",
        f"<p>{counted(len(channels), 'channel')}, {span_text(frame.duration * SECOND)}. "
        "Times count from the recording's start.</p>",
        '<div class="tiles">',
        *(f'<div class="tile"><b>{value}</b>{what}</div>' for value, what in tiles),
        "</div>",
        _section("Findings", _findings(frame, findings)),
        _section("Coverage", _coverage(frame, coverage)),
        _section("Clocks", _clocks(clocks)),
        _section("Channels", _channels(frame, coverage)),
    ]
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width,initial-scale=1">'
        f"<title>{title}: sync report</title><style>{_STYLE}</style></head>\n"
        "<body><main>\n" + "\n".join(parts) + "\n</main></body></html>\n"
    )


def _section(heading: str, body: str) -> str:
    return f"<section><h2>{heading}</h2>{body}</section>"


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """An HTML table. The cells must already be escaped."""
    head = "".join(f"<th>{text}</th>" for text in heads)
    body = "\n".join("<tr>" + "".join(f"<td>{c}</td>" for c in row) + "</tr>" for row in rows)
    return f"<table><tr>{head}</tr>\n{body}</table>"


def _tag(word: str) -> str:
    return f'<span class="tag {escape(word.split()[0])}">{escape(word.capitalize())}</span>'


def _findings(frame: Hyperframe, findings: Sequence[Finding]) -> str:
    zero = frame._zero_ns
    rows = [
        (
            _tag(found.severity),
            "" if found.start_ns is None else clock_text(found.start_ns - zero),
            escape(found.message),
            escape(found.kind),
        )
        for found in findings
    ]
    return _table(("Severity", "Time", "Finding", "Kind"), rows) if rows else "<p>None.</p>"


def _clocks(clocks: Clocks) -> str:
    def result(sensor: SensorSync) -> str:
        if sensor.status == "reference":
            return "The others are timed against it."
        estimate = sensor.estimate
        verdict = escape(f"{estimate if estimate and estimate.reliable else sensor.reason}.")
        notes = " ".join(estimate.notes) if estimate else ""
        return f"{verdict}<p>{escape(notes)}</p>" if notes else verdict

    rows = [(escape(s.channel), _tag(s.status), result(s)) for s in clocks.sensors]
    parts = [f"<p>{escape(clocks.headline)}.</p>", _table(("Sensor", "State", "Result"), rows)]
    for latency in clocks.latencies:
        joints = [(escape(joint.name), escape(latency.text_of(joint))) for joint in latency.joints]
        parts += [f"<p>{escape(latency.sentence)}.</p>", _table(("Joint", "Latency"), joints)]
    return "".join(parts)


def _channels(frame: Hyperframe, coverage: Coverage) -> str:
    rows = []
    for name, channel in sensor_channels(frame.channels).items():
        role = "target" if name == coverage.target else ""
        rule = coverage.rules.get(name)
        if rule:
            within = "" if rule.tolerance_ns is None else f" within {span_text(rule.tolerance_ns)}"
            role = f"{rule.method}{within}{'' if rule.required else ', optional'}"
        fix = channel.timebase.correction
        drift = f", {fix.drift_ppm:+.1f} ppm" if fix.drift_ppm else ""
        sign = "+" if fix.offset_ns > 0 else ""
        corrected = f"{sign}{span_text(fix.offset_ns)}{drift}" if fix else ""
        rows.append((escape(name), f"{len(channel):,}", escape(outline(channel)), role, corrected))
    return _table(("Channel", "Samples", "What", "Aligned by", "Correction"), rows)


def _coverage(frame: Hyperframe, coverage: Coverage) -> str:
    times = coverage.times_ns
    if not len(times):
        return "<p>There are no frames.</p>"
    span = max(int(times[-1]) - int(times[0]), 1)
    cells = np.minimum(((times - times[0]) / span * _CELLS).astype(int), _CELLS - 1)
    lanes = [*coverage.valid.items(), ("Complete frames", coverage.complete)]
    drawn = [_lane(*lane, cells, coverage, at * _ROW) for at, lane in enumerate(lanes)]
    bottom, lead = len(lanes) * _ROW, int(times[0]) - frame._zero_ns
    for tick in range(5):
        anchor = {0: "start", 4: "end"}.get(tick, "middle")
        label = clock_text(lead + span * tick // 4)
        drawn.append(_text(_LEFT + _CELLS * tick // 4, bottom + 14, label, anchor))
    for at, state in enumerate(("present", "missing", "excluded")):
        drawn.append(_bar(state, 100 * at, 14, bottom + 26))
        drawn.append(_text(_LEFT + 100 * at + 20, bottom + 40, state.capitalize()))
    target = escape(coverage.target or "the chosen times")
    limit = coverage.settings.tolerance_ns
    near = "near enough" if limit is None else f"within {span_text(limit)}"
    return (
        f"<p>For each frame of {target}, whether a channel has a sample {near}.</p>"
        f'<svg viewBox="0 0 {_LEFT + _CELLS + _RIGHT} {bottom + 48}" role="img" '
        f'aria-label="Coverage over time">{"".join(drawn)}</svg>'
    )


def _lane(name: str, valid: Array, cells: Array, coverage: Coverage, top: int) -> str:
    def touched(frames: Array) -> Array:
        return np.bincount(cells[frames], minlength=_CELLS) > 0

    # A cell shows the worst of its frames, so one missing frame is seen in any length of recording.
    states = np.where(touched(~valid & ~coverage.excluded), 1, np.where(touched(valid), 0, 2))
    latest = np.maximum.accumulate(np.where(touched(np.ones(len(cells), bool)), range(_CELLS), 0))
    bars = [
        _bar(state, start, stop - start, top)
        for code, state in enumerate(("present", "missing", "excluded"))
        for start, stop in runs(states[latest] == code).tolist()
    ]
    share = np.count_nonzero(valid) / max(coverage.candidates, 1)
    short = name if len(name) <= 28 else "…" + name[-27:]
    return (
        f"<g><title>{escape(name)}</title>{_text(_LEFT - 10, top + 14, short, 'end')}"
        f"{''.join(bars)}{_text(_LEFT + _CELLS + 10, top + 14, f'{share:.1%}')}</g>"
    )


def _bar(state: str, cell: int, width: int, top: int) -> str:
    # Missing frames get taller bars, so that they can be recognised without colour.
    y, height = (top, 20) if state == "missing" else (top + 5, 10)
    return f'<rect class="{state}" x="{_LEFT + cell}" y="{y}" width="{width}" height="{height}"/>'


def _text(x: int, y: int, words: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'
