"""The few words for each kind of finding. A line has room for about 26 letters."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from hfcore.model.channel import Channel
from hfcore.model.finding import Finding


@dataclass(frozen=True)
class Wording:
    """Templates. Of those that a `|` separates, the first whose fields are all known is used.

    The fields are `name`, `count`, `size`, `length` and `at`, and in a group's title `number`.
    """

    title: str
    group_title: str
    detail: str = ""


_SEE = "click for the details"
WORDINGS = {
    "gap": Wording("{name} has a gap", "{number} channels have gaps", "{length}, at {at}"),
    "gaps": Wording(
        "{name} has {count} gaps", "{number} channels have gaps", "longest {length}, at {at}"
    ),
    "late_start": Wording("{name} starts late", "{number} channels start late", "by {length}"),
    "early_stop": Wording("{name} stops early", "{number} channels stop early", "by {length}"),
    "rate": Wording(
        "{name} changes rate", "{number} channels change rate", "for {length}, at {at}"
    ),
    "out_of_order": Wording(
        "{name} is out of order", "{number} channels out of order", "sorted; first at {at}|sorted"
    ),
    "duplicate_stamps": Wording(
        "{name} repeats times", "{number} channels repeat times", "{count} repeated, from {at}"
    ),
    "bad_stamps": Wording(
        "{name} has bad times", "{number} channels have bad times", "repaired; first at {at}"
    ),
    "clock_reset": Wording(
        "{name} jumps in time",
        "{number} channels jump in time",
        "{count} jumps, from {at}|clock reset at {at}",
    ),
    "separate_clocks": Wording(
        "{name} does not overlap", "{number} channels do not overlap", "{size} from the others"
    ),
    "latency": Wording("{name} arrives late", "{number} channels arrive late", "by {size}"),
    "negative_latency": Wording(
        "{name} arrives early", "{number} channels arrive early", "{size} before its timestamps"
    ),
    "varying_latency": Wording(
        "{name} arrives unevenly", "{number} topics arrive unevenly", "latency varies by {size}"
    ),
    "clock_off": Wording(
        "{name} is {offset}|{name} is out of sync",
        "{number} clocks are off",
        "clock offset, ±{uncertainty}|clock offset",
    ),
    "offset": Wording(
        "{name} is out of sync", "{number} channels out of sync", "no offset in the search fits"
    ),
    "lag": Wording(
        "{name}: columns lag", "Columns lag in {number} channels", "pose and rates {size} apart"
    ),
    "joint_latency": Wording(
        "{name} follows commands",
        "{number} follow their commands",
        "latency up to {size}|with a latency",
    ),
    "nan": Wording("{name} has NaN", "{number} channels have NaN", "{count} in all, at {at}"),
    "empty_columns": Wording(
        "{name} has empty columns", "{number} have empty columns", "only NaN in {count} of them"
    ),
    "frozen": Wording("{name} freezes", "{number} channels freeze", "for {length}, at {at}"),
    "shape": Wording("{name} changes size", "{number} cameras change size", "at {at}"),
    "receive_time": Wording(
        "{name}: no capture time", "{number} topics lack capture time", "uses its receive time"
    ),
    "unusable_capture_time": Wording(
        "{name} has bad times", "{number} topics have bad times", "uses its receive time"
    ),
    "own_clock": Wording(
        "{name} has its own clock", "{number} topics on other clocks", "uses its receive time"
    ),
    "transforms_set_aside": Wording(
        "{name} mixes clocks",
        "{number} channels mix clocks",
        "{count} set aside|transforms are set aside",
    ),
    "no_time": Wording(
        "{name} has no time|No time was found", "{number} sources have no time", "one step a second"
    ),
    "coarse_time": Wording(
        "{name} has coarse times|The times are coarse",
        "{number} have coarse times",
        "they are spaced evenly",
    ),
    "time_column": Wording(
        "Time column guessed", "{number} time columns guessed", "in {name}|with its unit"
    ),
    "stated_rate": Wording(
        "Timed by a stated rate", "{number} timed by a stated rate", "{name}|as the file states it"
    ),
    "stated_scale": Wording("A scale factor is stated", "{number} scale factors stated", "{name}"),
    "date_order": Wording("Day and month guessed", "{number} date orders guessed", "in {name}"),
    "file_name_times": Wording("Timed by file names", "{number} timed by file names", "{name}"),
    "listed_times": Wording("Timed by a list", "{number} timed by a list", "{name}"),
    "guessed_timing": Wording("Timing was guessed", "{number} guesses about timing", "in {name}"),
    "guessed_encoding": Wording("Text encoding guessed", "{number} encodings guessed", "in {name}"),
    "first_episode": Wording("First episode only", "{number} show one episode"),
    "fields_left_out": Wording(
        "{name} omits fields", "{number} channels omit fields", "they are not columns"
    ),
    "files_left_out": Wording(
        "{name} has other files", "{number} have other files", "{count} left out"
    ),
    "pages_left_out": Wording(
        "{name} has more pages", "{number} have more pages", "only the first is read"
    ),
    "streams_left_out": Wording(
        "{name} has more streams", "{number} have more streams", "only one is read"
    ),
    "left_out": Wording("Some records are left out", "{number} kinds of record left out"),
    "data_left_out": Wording(
        "A video has more streams", "{number} sets of streams unread", "{count} left out"
    ),
    "time_field": Wording(
        "{name} has a time field", "{number} topics have time fields", "see how it is used"
    ),
    "bad_definitions": Wording("No .msg files were found", "{number} folders lack .msg files"),
    "cut_short": Wording("The file is cut short", "{number} files are cut short"),
    "dropouts": Wording("The logger dropped data", "{number} logs have dropouts", "{count} in all"),
    "untimed_points": Wording(
        "{name} has untimed points", "{number} have untimed points", "{count} left out"
    ),
    "bookkeeping": Wording(
        "Bookkeeping is left out", "{number} have bookkeeping", "{count} arrays"
    ),
    "sources_left_out": Wording("Some files are left out", "{number} kinds of file left out"),
    "unclear_times": Wording("Two lists of times fit", "{number} have two lists of times"),
    "turned_world": Wording("{name} is turned to z up", "{number} are turned to z up"),
    "skipped": Wording("A part was skipped", "{number} parts were skipped"),
    "absent_files": Wording("{name} lacks files", "{number} channels lack files", "{count} absent"),
    "no_video": Wording("{name} has no video", "{number} cameras have no video"),
    "absent_values": Wording(
        "{name} lacks values|Values are absent", "{number} channels lack values"
    ),
    "outside_folder": Wording(
        "{name} has outside files", "{number} have outside files", "they are not read"
    ),
    "no_keyframe": Wording(
        "{name} starts blank", "{number} videos start blank", "{count} before a keyframe"
    ),
    "rounded_integers": Wording(
        "{name} is rounded", "{number} channels are rounded", "its integers are too large"
    ),
    "mixed_frames": Wording(
        "{name} mixes frame ids", "{number} mix frame ids", "it gives no transform"
    ),
    "calibration": Wording("{name}: check calibration", "{number} calibrations to check"),
    "viewpoint": Wording("{name} has a viewpoint", "{number} clouds have a viewpoint"),
    "rotation": Wording("{name}: check its rotation", "{number} rotations to check"),
    "edits_doubted": Wording(
        "Edits may not fit", "{number} doubts about edits", "their source has changed"
    ),
    "edits_set_aside": Wording(
        "Edits are set aside", "Edits are set aside", "their samples are gone"
    ),
    "edits_not_shown": Wording("Some edits are not shown", "{number} sets of edits not shown"),
    "edits_elsewhere": Wording(
        "Some edits are not shown", "{number} sets of edits elsewhere", "their source is not open"
    ),
    "derived_not_shown": Wording("A derived signal is missing", "{number} derived are missing"),
    "damaged_edits": Wording("Edits are damaged", "{number} damaged edit files", "not shown"),
    "unreadable": Wording(
        "{name} is incomplete|A part could not be read",
        "{number} parts are incomplete",
        "{count} affected",
    ),
    "assumed": Wording("A note on {name}|A note on reading it", "{number} notes on reading it"),
}
_UNKNOWN = Wording("Check {name}|Check the recording", "{number} other findings")
"""For a kind that another package's reader made up."""
_ON_RECEIVE_TIME = {
    "assumed": "receive_time",
    "bad_stamps": "unusable_capture_time",
    "separate_clocks": "own_clock",
}


def wording_of(finding: Finding, channel: Channel | None) -> Wording:
    """The wording for its code, or else for its kind."""
    code = finding.code
    by_receive_time = channel is not None and channel.metadata.get("clock") == "receive"
    if code in _ON_RECEIVE_TIME and by_receive_time and finding.start_ns is None:
        code = _ON_RECEIVE_TIME[code]
    elif code == "assumed" and "encoding" in finding.options:
        code = "guessed_encoding"
    elif code == "assumed" and {"rate", "time_column", "timestamp_unit"} & set(finding.options):
        code = "guessed_timing"
    return WORDINGS.get(code) or WORDINGS.get(finding.kind, _UNKNOWN)


def filled(templates: str, fields: Mapping[str, str]) -> str:
    for template in filter(None, templates.split("|")):
        try:
            return template.format_map(fields)
        except KeyError:
            continue
    return _SEE
