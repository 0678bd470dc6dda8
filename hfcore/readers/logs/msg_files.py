"""The user's `.msg` files, for a log that lacks the definitions of its types."""

from __future__ import annotations

import os
from dataclasses import replace
from itertools import islice
from pathlib import Path

from rosbags.typesys import TypesysError, get_types_from_msg

from hfcore.errors import HyperframeError
from hfcore.readers.logs.definitions import full_name, needed_types, standard_definition
from hfcore.readers.logs.index import Topic
from hfcore.text.encoding import read_text

MAX_FOLDERS = 20_000
MAX_FILE_BYTES = 2**20
_SEPARATOR = "\n" + "=" * 80 + "\nMSG: "
"""Between the types of one definition, as ROS's recorders write them."""


def _refusal(cause: str) -> HyperframeError:
    return HyperframeError(
        f"{cause}. Check --msg-folder", code="bad_definitions", options=["msg_folder"]
    )


class MsgFolder:
    """Any folder above the files will do: a workspace, a package or its `msg` folder."""

    def __init__(self, folder: Path) -> None:
        self._files: dict[str, list[Path]] = {}
        for parent, inner, names in islice(os.walk(folder), MAX_FOLDERS):
            inner[:] = sorted(name for name in inner if not name.startswith("."))
            for name in names:
                if name.endswith(".msg"):
                    self._files.setdefault(name.removesuffix(".msg"), []).append(Path(parent, name))

    def __len__(self) -> int:
        return len(self._files)

    def _text(self, name: str, is_standard: bool) -> str | None:
        """A file in its package's folder goes first, and only that replaces a standard type."""
        package, *_, short = name.split("/")
        files = self._files.get(short, [])
        own = [file for file in files if package in file.parts]
        # A package may keep older versions of its types in further folders.
        own = [file for file in own if file.parent.parts[-2:] == (package, "msg")] or own
        files = own if own or is_standard else files
        if any(not file.is_file() or file.stat().st_size > MAX_FILE_BYTES for file in files):
            raise _refusal(f"{short}.msg is not a file of at most {MAX_FILE_BYTES // 2**20} MiB")
        texts = {read_text(file).replace("\r\n", "\n") for file in files}
        if len(texts) > 1:
            raise _refusal(f"the folder has {len(texts)} different files named {short}.msg")
        return next(iter(texts), None)

    def completed(self, topic: Topic) -> Topic:
        """The topic with the definitions that it lacks, if the folder has any of them."""
        schema = topic.schema.decode(errors="replace")
        is_idl = "idl" in topic.schema_encoding and bool(schema.strip())
        if topic.encoding not in ("ros1", "cdr") or is_idl:
            return topic
        ros1, root = topic.encoding == "ros1", full_name(topic.type)
        texts = {root: schema} if schema.strip() else {}
        try:
            types = dict(get_types_from_msg(schema, root)) if texts else {}
        except TypesysError:
            return topic
        is_used = False
        tried: set[str] = set()
        while lacking := sorted({root, *needed_types(types)} - types.keys() - tried):
            tried.update(lacking)
            for name in lacking:
                standard = standard_definition(name, ros1)
                supplied = self._text(name, standard is not None)
                is_used |= supplied is not None
                text = standard if supplied is None else supplied
                # ROS 1 has its times built in.
                if text is None or (ros1 and name.startswith("builtin_interfaces/")):
                    continue
                texts[name] = text
                try:
                    types |= get_types_from_msg(text + "\n", name)
                except TypesysError as error:
                    raise _refusal(f"the .msg file of {name} is not a valid definition") from error
        if not is_used:
            return topic
        text = texts.pop(root) + "".join(
            f"{_SEPARATOR}{name.replace('/msg/', '/')}\n{text}" for name, text in texts.items()
        )
        return replace(
            topic, schema=text.encode(), schema_encoding="ros1msg" if ros1 else "ros2msg"
        )
