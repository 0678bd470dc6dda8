"""Moving in time, and the switches and the tolerance that change what is shown."""

from __future__ import annotations

from hfcore.errors import HyperframeError
from hfcore.model.coverage import suggest_tolerance
from hfcore.timing.go_to import FORMS, typed_row, typed_time_ns
from hfcore.timing.units import span_text
from hfviewer.commands import Commands
from hfviewer.state.playhead import zoomed
from hfviewer.widgets.prompts import ask_text


class Navigation(Commands):
    def do_play(self) -> None:
        self.playhead.play(not self.playhead.playing)

    def do_play_backwards(self) -> None:
        playhead = self.playhead
        playhead.play(not (playhead.playing and playhead.backwards), backwards=True)

    def do_loop(self) -> None:
        self.playhead.set_mode(loop=not self.playhead.loop)

    def do_previous(self) -> None:
        self.playhead.step(-1)

    def do_next(self) -> None:
        self.playhead.step(1)

    def do_back_ten(self) -> None:
        self.playhead.step(-10)

    def do_forward_ten(self) -> None:
        self.playhead.step(10)

    def do_home(self) -> None:
        self.playhead.seek(self.playhead.whole[0])

    def do_end(self) -> None:
        self.playhead.seek(self.playhead.whole[1])

    def do_go_to(self) -> None:
        ask_text(self.window, "Go to a time or frame", FORMS, self._go_to)

    def _go_to(self, text: str) -> None:
        playhead = self.playhead
        start_ns, stop_ns = playhead.whole
        try:
            row = typed_row(text, len(self.document.frame.channels.get(playhead.step_by, ())))
            if row is not None:
                playhead.seek_sample(playhead.step_by, row)
                return
            time_ns = typed_time_ns(text, start_ns, stop_ns)
        except HyperframeError as error:
            self.document.refused.emit(str(error))
            return
        playhead.seek(time_ns)
        if not start_ns <= time_ns <= stop_ns:
            side = "before the start" if time_ns < start_ns else "after the end"
            self.session.said.emit(
                f"That time is {span_text(abs(time_ns - playhead.time_ns))} {side}."
            )

    def do_fit(self) -> None:
        self.playhead.show(self.playhead.whole)
        self.session.fit_wanted.emit()

    def do_zoom_in(self) -> None:
        self.playhead.show(zoomed(self.playhead.view, 0.5, self.playhead.time_ns))

    def do_zoom_out(self) -> None:
        self.playhead.show(zoomed(self.playhead.view, 2, self.playhead.time_ns))

    def do_overlay(self) -> None:
        self.selection.set(overlay=not self.selection.now.overlay)

    def do_show_aligned(self) -> None:
        self.selection.set(show_aligned=not self.selection.now.show_aligned)
        self.session.show_aligned_changed.emit()

    def do_next_missing(self) -> None:
        coverage = self.document.coverage
        at = coverage.next_missing(self.playhead.time_ns) if coverage else None
        if at is None:
            self.session.said.emit("Every frame is complete.")
        else:
            self.playhead.seek(at)

    def do_suggest(self) -> None:
        frame, settings = self.document.frame, self.document.settings

        def done(tolerance_ns: int) -> None:
            self.document.change_settings(tolerance_ns=tolerance_ns, suggested=True)
            self.session.said.emit(
                f"{span_text(tolerance_ns)} covers each channel's usual time error, not its gaps."
            )

        self.workers.task(
            "Suggesting a tolerance", lambda _: suggest_tolerance(frame, settings), done
        )
