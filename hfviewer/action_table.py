"""The single table of actions behind the menus, toolbars, shortcuts and help."""

from __future__ import annotations

from dataclasses import dataclass

from hfcore.overview.contents import Contents


@dataclass(frozen=True)
class Spec:
    name: str
    text: str
    needs: str = "recording"
    """When the action is enabled: a key of `Actions._conditions`."""
    short: str = ""
    """The text on a button. If it ends with a space, the shortcut is appended."""
    icon: str = ""
    checkable: bool = False
    only_with: Contents = Contents.NOTHING
    """What a recording must hold for the action to be shown, beyond what `needs` implies."""

    @property
    def contents(self) -> Contents:
        return self.only_with | _IMPLIED.get(self.needs, Contents.NOTHING)


_CLOCKS = Contents.CLOCKS_TO_SYNC
_ALIGNING = Contents.CHANNELS_TO_ALIGN
_CAMERA_AND_CLOUD = Contents.CAMERA | Contents.POINT_CLOUD
_IMPLIED = {
    **dict.fromkeys(["camera", "detection", "any detection"], Contents.CAMERA),
    **dict.fromkeys(["cloud", "cuboid"], Contents.POINT_CLOUD),
    **dict.fromkeys(["cuboid and camera", "any cuboid and camera"], _CAMERA_AND_CLOUD),
    **dict.fromkeys(["canvas", "track", "tracks", "any track"], Contents.OBJECTS),
    "clocks off": _CLOCKS,
    "episodes": Contents.EPISODES,
}
"""What a recording must hold for these needs ever to be met."""

S = Spec
ALWAYS = "nothing"
GAP = None
MENUS: dict[str, list[Spec | str | None]] = {
    "&File": [
        S("open", "Open…", ALWAYS, "Open", "open"),
        S("open_folder", "Open folder…", ALWAYS),
        "Open recent",
        S("demo", "Open the demo", ALWAYS),
        S("fresh_demo", "Reset the demo…", ALWAYS),
        GAP,
        S("add_source", "Add source…", "files"),
        S("add_folder", "Add a folder as a source…", "files"),
        S("reader_options", "Override what the reader guessed…", "files", "Reader options…"),
        GAP,
        S("save", "Save", short="Save", icon="save"),
        S("save_as", "Save the edits as…"),
        S("save_copy", "Save a whole copy…"),
        GAP,
        S("import_labels", "Import labels…"),
        S("import_folder", "Import a folder of labels…"),
        S("export", "Export…", icon="export"),
        GAP,
        S("close", "Close"),
        S("quit", "Quit", ALWAYS),
    ],
    "&Edit": [
        S("undo", "Undo", "undo", "Undo", "undo"),
        S("redo", "Redo", "redo", "Redo", "redo"),
        GAP,
        S("copy", "Copy boxes and cuboids", "track"),
        S("paste", "Paste boxes and cuboids", "canvas"),
        S("rename", "Relabel…", "item"),
        S("delete", "Delete", "item", "Delete"),
        GAP,
        S("select_all", "Select all boxes or cuboids", "canvas"),
        S("cancel", "Deselect"),
        GAP,
        S(
            "accept_source",
            "Accept the edits on the changed source",
            "doubts",
            "Accept the edits shown",
        ),
        S("place_aside", "Place the edits that were set aside…", "aside", "Place those set aside…"),
        S(
            "discard_aside",
            "Discard the edits that were set aside",
            "aside",
            "Discard those set aside",
        ),
    ],
    "&View": [
        S("fit", "Fit everything"),
        S("zoom_in", "Zoom in on time"),
        S("zoom_out", "Zoom out"),
        GAP,
        "Add panel",
        "Panels",
        "Layouts",
        "Inspector",
        S("arrange_for_boxes", "Arrange the panels for boxes", "camera"),
        S("arrange_for_cuboids", "Arrange the panels for cuboids", "cloud"),
        S("enlarge", "Give a panel the whole window, or shrink it again"),
        S("enlarge_among_panels", "Give it the other panels' room only"),
        GAP,
        S("derive", "Derive a signal…", only_with=Contents.SIGNAL),
        S("cursors", "Two cursors in the plot"),
        S("overlay", "Lidar on the image", "camera", "Lidar ", "points", True, _CAMERA_AND_CLOUD),
        S("tone", "Brightness, contrast and gamma…", "camera"),
        S("crops", "Crops of the selected track", "camera", checkable=True),
        S("colour_by_track", "Colour by track, not by class", "canvas", checkable=True),
        S(
            "show_aligned",
            "Aligned values over raw signals",
            checkable=True,
            only_with=_ALIGNING | Contents.SIGNAL,
        ),
        GAP,
        S("light", "Light theme", ALWAYS, checkable=True),
        S("reset_layout", "Reset the layout"),
        S("reset_settings", "Reset all settings", ALWAYS),
    ],
    "&Playback": [
        S("play", "Play or pause", icon="play"),
        S("play_backwards", "Play backwards"),
        S("loop", "Loop", icon="loop", checkable=True),
        GAP,
        S("previous", "Previous sample", icon="previous"),
        S("next", "Next sample", icon="next"),
        S("back_ten", "Back ten samples"),
        S("forward_ten", "Forward ten samples"),
        S("home", "Go to the start"),
        S("end", "Go to the end"),
        S("go_to", "Go to a time or frame…"),
        S("previous_keyframe", "Previous keyframe", "track"),
        S("next_keyframe", "Next keyframe", "track"),
        GAP,
        S("previous_episode", "Previous episode", "episodes", icon="previous"),
        S("next_episode", "Next episode", "episodes", icon="next"),
        S("play_on", "Play on into the next episode", "episodes", icon="play_on", checkable=True),
    ],
    "&Sync": [
        S("deep_check", "Check the samples and clocks", short="Deep check"),
        S("measure", "Measure the selected channel", only_with=_CLOCKS),
        S("measure_all", "Measure all channels", only_with=_CLOCKS),
        S("measure_on_opening", "Measure the clocks on opening", ALWAYS, checkable=True),
        GAP,
        S("fix_all", "Fix all clocks that are off", "clocks off"),
        S("apply", "Apply what was measured", only_with=_CLOCKS),
        S(
            "apply_to_episodes",
            "Apply the channel's correction to all episodes…",
            "episodes",
            "Apply to all episodes…",
        ),
        GAP,
        S(
            "mark_channel",
            "Mark an event on the selected channel",
            short="Mark it",
            only_with=_CLOCKS,
        ),
        S(
            "mark_reference",
            "Mark the same event on the reference",
            short="Mark reference",
            only_with=_CLOCKS,
        ),
        S("clear_marks", "Forget the marks", short="Forget", only_with=_CLOCKS),
        GAP,
        S("earlier", "Nudge the channel's clock 1 ms earlier"),
        S("later", "Nudge the channel's clock 1 ms later"),
        S("line_up", "Line up the sources' starts", short="Line up the starts", only_with=_CLOCKS),
        GAP,
        S("suggest", "Suggest a tolerance", short="Suggest tolerance", only_with=_ALIGNING),
        S(
            "plot_time_error",
            "Plot the channel's time error",
            short="Plot the time error",
            only_with=_ALIGNING,
        ),
        S("next_missing", "Next missing frame", short="Next missing ", only_with=_ALIGNING),
    ],
    "&Annotate": [
        S("select_tool", "Select", "canvas", "Select ", "select", True),
        S("box_tool", "New box", "camera", "Box ", "box", True),
        S("cuboid_tool", "New cuboid", "cloud", "Cuboid ", "cuboid", True),
        S("redraw_tool", "Redraw the selected box or cuboid", "track"),
        S("keep_box_tool", "Keep the box tool on", "camera", checkable=True),
        GAP,
        S("detect", "Detect objects…", "camera", "Detect…", "detect"),
        "Detections",
        GAP,
        S("keyframe", "Add or remove a keyframe", "track", "Keyframe "),
        S("outside", "Mark outside, or inside again", "track", "Outside "),
        S("occluded", "Mark occluded, or visible again", "track", "Occluded "),
        S("fill", "Fill by tracking", "track", "Fill "),
        "Track further",
        S("split", "Split the track here", "track", "Split"),
        S("merge", "Merge the tracks", "tracks", "Merge"),
        S("hide", "Hide or show", "canvas", "Hide "),
        S("lock", "Lock or unlock", "track", "Lock"),
        "Cuboid",
        "Nudge",
        "Class",
        GAP,
        S("label_range", "Label the range", short="Label range ", icon="label"),
        S("label_instant", "Label this instant…"),
        S("label_all", "Label the whole recording…"),
        "Tier",
        S("reviewed", "Mark as reviewed", "canvas"),
    ],
    "&Clean": [
        S("exclude", "Exclude the range or frame", short="Exclude ", icon="exclude"),
        S("exclude_channel", "Exclude for the selected channel only", only_with=_ALIGNING),
        S("trim_start", "Trim all before the playhead"),
        S("trim_end", "Trim all after the playhead"),
        S("trim_all", "Trim idle ends…", short="Trim idle…"),
        S("untrim", "Remove the idle trims"),
        S("find_idle", "Suggest idle and frozen stretches…"),
        GAP,
        S("keep_episode", "Keep the selected episodes", "episodes", "Keep "),
        S("reject_episode", "Reject the selected episodes", "episodes", "Reject "),
        S("select_episodes", "Select all listed episodes", "episodes"),
    ],
    "&Help": [
        S("palette", "Command palette…", ALWAYS),
        S("keys", "Keys…", ALWAYS),
        S("hints", "Show the hints on the demo", ALWAYS),
        GAP,
        S("about", "About", ALWAYS),
    ],
}
SUBMENUS: dict[str, list[Spec | str | None]] = {
    "Inspector": [
        S(f"{title.lower()}_tab", f"Show the {title} tab")
        for title in ("Sync", "Align", "Annotate", "Metadata")
    ],
    "Track further": [
        S("fill_forward", "Fill, and track on from the last keyframe", "track"),
        S("fill_backward", "Fill, and track back from the first keyframe", "track"),
        S("fill_both", "Fill, and track both ways", "track", "Track both ways"),
        S("fill_all", "Track all tracks both ways", "any track", "Track all"),
    ],
    "Detections": [
        S("accept_track", "Accept the detected track", "detection", "Accept "),
        S("reject_track", "Reject the detected track", "detection", "Reject "),
        S("next_detection", "Go to the next detected track", "any detection", "Next "),
        GAP,
        S("accept_shown", "Accept all that are shown", "any detection", "Accept all shown"),
        S("reject_pending", "Reject all that are not accepted", "any detection", "Reject the rest"),
    ],
    "Nudge": [
        *(S(f"nudge_{way}", f"Nudge {way}", "track") for way in ("left", "right", "up", "down")),
        *(S(f"nudge_{way}", f"Nudge the cuboid {way}", "cuboid") for way in ("higher", "lower")),
    ],
    "Cuboid": [
        S("fit_cuboid", "Fit to the points", "cuboid", "Fit to points "),
        S("turn_left", "Turn left", "cuboid"),
        S("turn_right", "Turn right", "cuboid"),
        S("turn_heading", "Make its left side the front", "cuboid"),
        GAP,
        S("one_size", "One size for the whole track", "cuboid", checkable=True),
        S("parked", "Parked: fixed in the world", "cuboid", checkable=True),
        GAP,
        S("project", "Project onto the cameras as boxes", "cuboid and camera", "To boxes"),
        S("project_all", "Project all cuboids as boxes", "any cuboid and camera", "All to boxes"),
    ],
    "Class": [
        *(S(f"class_{n}", f"Class {n}") for n in range(1, 10)),
        GAP,
        S("add_class", "Add a class…", short="Add"),
        S("rename_class", "Rename or merge the class…", "class or tier", "Rename"),
        S("recolour_class", "Change the class's colour…", "class", "Colour"),
        S("remove_class", "Remove the class", "class or tier", "Remove"),
        GAP,
        S("load_classes", "Load a class list…"),
        S("save_classes", "Save the class list…"),
    ],
    "Tier": [
        S("add_tier", "Add a tier…", short="Add tier"),
        S("rename_tier", "Rename or merge the tier…", "tier"),
        S("remove_tier", "Remove the tier", "tier"),
        GAP,
        S("move_to_tier", "Move the label to a tier…", "label"),
    ],
}
CONTEXT_MENUS = {
    "track_menu": [
        "accept_track",
        "reject_track",
        "rename",
        "keyframe",
        "outside",
        "occluded",
        "fill",
        "fill_both",
        "fit_cuboid",
        "turn_heading",
        "parked",
        "project",
        "split",
        "merge",
        "hide",
        "lock",
        "copy",
        "delete",
    ],
    "range_menu": [
        "label_range",
        "exclude",
        "exclude_channel",
        "reviewed",
        "rename",
        "move_to_tier",
        "delete",
    ],
    "episode_menu": ["keep_episode", "reject_episode", "trim_all", "select_episodes"],
    "tier_menu": ["add_class", "add_tier", "rename_tier", "remove_tier"],
}
