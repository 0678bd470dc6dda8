"""Check whether a window can be opened, because Qt aborts the process if it cannot."""

from __future__ import annotations

import ctypes
import os
import sys

from hfcore.errors import HyperframeError

# What Qt loads from the system, with the Debian package that has it.
_ALWAYS = {
    "libGL.so.1": "libgl1", "libEGL.so.1": "libegl1", "libglib-2.0.so.0": "libglib2.0-0",
    "libfontconfig.so.1": "libfontconfig1", "libdbus-1.so.3": "libdbus-1-3",
    "libxkbcommon.so.0": "libxkbcommon0",
}  # fmt: skip
_X11 = {
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0", "libX11-xcb.so.1": "libx11-xcb1",
    **{
        f"libxcb-{name}.so.{n}": f"libxcb-{name}{n}"
        for name, n in (
            ("cursor", 0), ("icccm", 4), ("image", 0), ("keysyms", 1), ("randr", 0),
            ("render-util", 0), ("shape", 0), ("sync", 1), ("xfixes", 0), ("xkb", 1),
        )
    },
}  # fmt: skip


def missing_packages(x11: bool) -> list[str]:
    missing = []
    for library, package in (_ALWAYS | (_X11 if x11 else {})).items():
        try:
            ctypes.CDLL(library)
        except OSError:
            missing.append(package)
    return missing


def _x11_answers() -> bool:
    xcb = ctypes.CDLL("libxcb.so.1")
    xcb.xcb_connect.restype = ctypes.c_void_p
    connection = ctypes.c_void_p(xcb.xcb_connect(None, None))
    failed = xcb.xcb_connection_has_error(connection)
    xcb.xcb_disconnect(connection)
    return not failed


def _wayland_answers() -> bool:
    name = os.environ.get("WAYLAND_DISPLAY")
    return bool(name) and os.path.exists(
        os.path.join(os.environ.get("XDG_RUNTIME_DIR", ""), name or "")
    )


def _problem(platform: str) -> str | None:
    x11 = platform == "xcb" or (not platform and not _wayland_answers())
    absent = (
        "There is no display. Run it on a desktop, or pass --screenshot PNG to draw without one."
    )
    if x11 and not os.environ.get("DISPLAY"):
        return absent
    if missing := missing_packages(x11):
        return (
            "Qt needs system libraries that are not installed. On Debian or Ubuntu, run: "
            f"sudo apt-get install {' '.join(missing)}"
        )
    silent = not _x11_answers() if x11 else platform == "wayland" and not _wayland_answers()
    return absent if silent else None


def require_display(offscreen_will_do: bool) -> None:
    widgets = sys.modules.get("PySide6.QtWidgets")
    if sys.platform != "linux" or (widgets and widgets.QApplication.instance()):
        return
    problem = _problem(os.environ.get("QT_QPA_PLATFORM", "").split(":")[0])
    if problem and offscreen_will_do and not (problem := _problem("offscreen")):
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    if problem:
        raise HyperframeError(problem)


if __name__ == "__main__" and sys.platform == "linux":
    # For ./run: the packages to install. Without a font Qt starts, but draws no text.
    fonts = any(file for _, _, files in os.walk("/usr/share/fonts") for file in files)
    packages = missing_packages(bool(os.environ.get("DISPLAY")))
    if not fonts:
        packages.append("fonts-dejavu-core")
    print(*packages)
