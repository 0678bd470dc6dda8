"""Finding, reading and writing the XML and JSON files of labelling tools."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit
from xml.etree import ElementTree as xml

from hfcore.errors import HyperframeError, TooLargeError
from hfcore.labelformats.base import Labels, head
from hfcore.text.encoding import parse_file

MAX_FILE_BYTES = 2**29
"""A label file is parsed whole, which takes about ten times its size in memory."""
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def within_limit(path: Path) -> Path:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise TooLargeError(
            f"it is larger than {MAX_FILE_BYTES // 2**20} MiB. Export the labels in parts.",
            path=path,
        )
    return path


@contextmanager
def checking(part: str) -> Iterator[None]:
    """Turn a missing or ill-typed value into an error that names this part of the file."""
    remedy = "Correct it, or export the labels again."
    try:
        yield
    except KeyError as error:
        raise HyperframeError(f"{part} lacks {error}. {remedy}", code="malformed") from error
    except HyperframeError as error:
        if error.code == "malformed":
            raise
        raise HyperframeError(f"{part}: {error}", code="malformed") from error
    except (ArithmeticError, AttributeError, IndexError, TypeError, ValueError) as error:
        raise HyperframeError(
            f"{part} has a value that its format does not allow ({error!s:.100}). {remedy}",
            code="malformed",
        ) from error


def files_like(path: Path, pattern: str, fits: Callable[[Path], bool]) -> Iterator[Path]:
    """`path` if it fits; in a folder, the files that fit, from the first depth that has any."""
    if path.is_file():
        yield from filter(fits, [path])
        return
    for depth in ("", "*/", "*/*/"):
        found = False
        for file in sorted(path.glob(f"{depth}[!.]{pattern}")):
            if file.is_file() and fits(file):
                found = True
                yield file
        if found:
            return


def files_to_read(
    path: Path, pattern: str, fits: Callable[[Path], bool], labels: Labels
) -> dict[str, Path]:
    """For a format with a file for each image: the files, by their paths from `path` on."""
    if path.is_file():
        return {path.name: path}
    files = list(files_like(path, pattern, fits))
    if not files:
        raise HyperframeError(f"It has no {labels.format} files. Name the folder that has them.")
    folders = {file.parent for file in files}
    beside = {file for folder in folders for file in folder.glob(f"[!.]{pattern}")}
    labels.skipped[f"{files[0].suffix} files that are not {labels.format}"] = len(beside - {*files})
    return {file.relative_to(path).as_posix(): file for file in files}


def has_json_keys(file: Path, keys: re.Pattern[str]) -> bool:
    """Whether a file begins as JSON with these keys. A conversion to COCO may keep some of them."""
    text = head(file).lstrip()
    is_coco = '"file_name"' in text or '"image_id"' in text
    return text.startswith(("[", "{")) and bool(keys.search(text)) and not is_coco


def media_name(address: str) -> str:
    """The path in a URL or file name, with forward slashes."""
    if "://" in address or address.startswith("/data/"):
        parts = urlsplit(address)
        # Label Studio serves local files as `/data/local-files/?d=<path>`.
        address = parse_qs(parts.query).get("d", [unquote(parts.path)])[0]
    return PureWindowsPath(address).as_posix()


def root_tag(path: Path) -> str:
    """The name of an XML file's first element; empty if the file is not XML."""
    text = re.sub(r"(?s)<!--.*?(-->|\Z)", "", head(path)).lstrip()
    found = re.search(r"<([A-Za-z_][\w.-]*)", text) if text.startswith("<") else None
    return found[1] if found else ""


def parse_xml(path: Path, encoding: str | None, root: str) -> Any:
    """The file's first element, which must be `root`. Entities are refused."""
    from defusedxml.ElementTree import fromstring

    element = parse_file(path, lambda data: fromstring(data.lstrip()), encoding)
    if element.tag != root:
        raise HyperframeError(
            f"It is of another format: its root is <{element.tag}>, not <{root}>. "
            "Check that it is the right file.",
            code="other_format",
        )
    return element


def add_element(
    parent: xml.Element, tag: str, text: object = None, /, **attributes: object
) -> xml.Element:
    """Add a child. Characters that XML cannot hold become U+FFFD."""
    element = xml.SubElement(
        parent, tag, {k: _NOT_XML.sub("\ufffd", str(v)) for k, v in attributes.items()}
    )
    element.text = None if text is None else _NOT_XML.sub("\ufffd", str(text))
    return element


def write_xml(path: Path, root: xml.Element, declaration: bool = True) -> None:
    xml.indent(root)
    xml.ElementTree(root).write(path, "utf-8", xml_declaration=declaration)
