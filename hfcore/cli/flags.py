"""Flags that several commands take."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from hfcore.errors import HyperframeError, Progress, no_progress
from hfcore.exporters.registry import FORMATS
from hfcore.readers.base import Options
from hfcore.timing.units import limit_ns

if TYPE_CHECKING:
    from hfcore.batch.checking import Checks
    from hfcore.exporters.recipe import Recipe

Sources = Annotated[list[str], Argument(metavar="PATH...", help="Files or folders.")]
Output = Annotated[str, Option("--output", "-o", metavar="OUT", help="Where to write.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier output.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Text = str | None
Texts = list[str] | None
EditsOutput = Annotated[
    Text, Option("--output", "-o", metavar="FILE", help="Save in this new .edits.hframe instead.")
]


@dataclass(frozen=True)
class LoadFlags:
    clock: Annotated[str, Option(help="auto, capture or receive.")] = "auto"
    episode: Annotated[Text, Option(help="An episode's name or number.")] = None
    rate: Annotated[float | None, Option(help="Hertz, for data without timestamps.")] = None
    time_column: Annotated[Text, Option(help="The column or array that holds time.")] = None
    timestamp_unit: Annotated[Text, Option(help="s, ms, us or ns.")] = None
    encoding: Annotated[Text, Option(help="The encoding of text files, such as cp1251.")] = None
    date_order: Annotated[Text, Option(help="day-first or month-first.")] = None
    decimal_mark: Annotated[Text, Option(help='"." or ",", in text tables.')] = None
    bin_width: Annotated[int | None, Option(help="The values of a point in a .bin file.")] = None
    msg_folder: Annotated[Text, Option(help="The .msg files for a bag without definitions.")] = None
    follow_links: Annotated[
        bool, Option("--follow-links", help="Read files outside the recording's folder.")
    ] = False
    skip_damaged_edits: Annotated[
        bool, Option("--skip-damaged-edits", help="Open without the edits if they are damaged.")
    ] = False

    def options(self, progress: Progress = no_progress) -> Options:
        given = {item.name: getattr(self, item.name) for item in fields(LoadFlags)}
        return replace(Options(**given), episode=None, progress=progress)


def _by_channel(values: Texts, flag: str) -> tuple[Text, dict[str, str] | None]:
    """Split a flag's values into one `VALUE` for all channels and any `CHANNEL=VALUE` pairs."""
    plain = [value for value in values or () if "=" not in value]
    if len(plain) > 1:
        raise HyperframeError(f"{flag} was given twice. For one channel write CHANNEL=VALUE.")
    named = dict(value.rsplit("=", 1) for value in values or () if "=" in value)
    return plain[0] if plain else None, named or None


@dataclass(frozen=True)
class AlignFlags:
    recipe: Annotated[Text, Option(metavar="FILE", help="Saved settings; flags override them.")] = (
        None
    )
    target: Annotated[Text, Option(help='A channel, a step ("10ms") or a rate ("30Hz").')] = None
    channel: Annotated[
        Texts, Option("--channel", "--channels", help="Take this channel; repeat for more.")
    ] = None
    method: Annotated[Texts, Option(help="METHOD, or CHANNEL=METHOD.")] = None
    tolerance: Annotated[Texts, Option(help='"20ms", or CHANNEL=20ms, or none.')] = None
    required: Annotated[Texts, Option(help="A frame needs this channel.")] = None
    optional: Annotated[Texts, Option(help="A frame does not need this channel.")] = None
    allow_extrapolate: Annotated[
        bool | None,
        Option(
            "--allow-extrapolate/--no-extrapolate",
            help="Use a channel's first or last value beyond its ends.",
        ),
    ] = None

    def settings(self, **more: Any) -> Recipe:
        from hfcore.exporters.recipe import Recipe

        method, methods = _by_channel(self.method, "--method")
        tolerance, tolerances = _by_channel(self.tolerance, "--tolerance")
        required = dict.fromkeys(self.required or (), True) | dict.fromkeys(
            self.optional or (), False
        )
        return (Recipe.read(self.recipe) if self.recipe else Recipe()).changed(
            target=self.target,
            channels=list(filter(None, self.channel)) if self.channel else None,
            method=method,
            methods=methods,
            tolerance=tolerance,
            tolerances=tolerances,
            required=required or None,
            allow_extrapolate=self.allow_extrapolate,
            **more,
        )


@dataclass(frozen=True)
class ExportFlags:
    format: Annotated[Text, Option(help=f"One of {', '.join(FORMATS)}.")] = None
    missing: Annotated[Text, Option(help="Incomplete frames: drop (default), keep or raise.")] = (
        None
    )
    max_gap: Annotated[Text, Option(help="Do not interpolate across a longer gap.")] = None
    min_coverage: Annotated[float | None, Option(help="Fail below this share of frames.")] = None
    start: Annotated[Text, Option(help='From this time, such as "+2s".')] = None
    stop: Annotated[Text, Option(help="Up to this time.")] = None
    label: Annotated[Texts, Option(help="Only frames with this range label.")] = None
    every: Annotated[int | None, Option(help="Every Nth frame.")] = None
    size: Annotated[Text, Option(help='Image size: "640x480", or a width.')] = None
    unreviewed: Annotated[
        bool, Option("--unreviewed", help="For label formats, include unreviewed frames.")
    ] = False
    unaccepted: Annotated[
        bool, Option("--unaccepted", help="Include detections that nobody accepted or reviewed.")
    ] = False
    gaps: Annotated[Text, Option(help="Gaps in fixed-rate formats: split, close or drop.")] = None
    validation: Annotated[float | None, Option(help="The share held out for validation.")] = None
    split_by: Annotated[Text, Option(help="episode, recording or time.")] = None
    seed: Annotated[int | None, Option(help="The random seed for the split.")] = None
    table: Annotated[Text, Option(help="parquet (default) or csv.")] = None
    window: Annotated[Text, Option(help="The length of fixed windows.")] = None
    stride: Annotated[Text, Option(help="The step between windows.")] = None
    compression: Annotated[Text, Option(help="gzip, for HDF5.")] = None
    task: Annotated[Text, Option(help="The task text, for LeRobot and robomimic.")] = None
    task_tier: Annotated[Text, Option(help="For LeRobot, the tier whose labels are tasks.")] = None
    aligned: Annotated[
        bool | None, Option("--align/--no-align", help="Resample, or keep each channel's rate.")
    ] = None
    annotations: Annotated[
        bool, Option("--annotations", help="For logs, add boxes, cuboids and labels as topics.")
    ] = False
    bookkeeping: Annotated[
        bool | None,
        Option("--bookkeeping/--no-bookkeeping", help="Say where each frame's samples came from."),
    ] = None

    def recipe(self, align: AlignFlags) -> Recipe:
        given = vars(self) | {"labels": self.label or None, "unreviewed": self.unreviewed or None}
        given |= {"align": self.aligned, "annotations": self.annotations or None}
        given["unaccepted"] = self.unaccepted or None
        del given["label"], given["aligned"]
        return align.settings(**given)


@dataclass(frozen=True)
class CheckFlags:
    deep: Annotated[bool, Option("--deep", help="Also read the samples.")] = False
    min_coverage: Annotated[
        float | None, Option(min=0, max=1, help="Lower channel coverage is an error.")
    ] = None
    max_gap: Annotated[Text, Option(help="A longer gap is an error.")] = None
    max_offset: Annotated[Text, Option(help="A larger clock offset is an error.")] = None

    def checks(self, align: AlignFlags) -> Checks:
        from hfcore.batch.checking import Checks

        limits = limit_ns(self.max_gap, "--max-gap"), limit_ns(self.max_offset, "--max-offset")
        return Checks(self.deep, self.min_coverage, *limits, align.settings())
