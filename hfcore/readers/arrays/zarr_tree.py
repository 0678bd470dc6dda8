"""A Zarr v2 or v3 store, in a folder or a zip file, as a `Tree`."""

from __future__ import annotations

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.errors import ChangedError, HyperframeError
from hfcore.readers.arrays.tree import SkippedError, Tree, joined, plain

MARKS = ("zarr.json", ".zgroup", ".zarray")


class ZarrTree(Tree):
    format = "Zarr"

    def __init__(self, path: Path, follow_links: bool) -> None:
        from hfcore.storage.zarr_input import ZarrArrays

        super().__init__(path, follow_links)
        self._arrays = ZarrArrays(path, self.budget)
        self._zipped: dict[str, bytes] | None = None
        if path.is_file():
            with zipfile.ZipFile(path) as archive:
                names = [n for n in archive.namelist() if n.endswith((*MARKS, ".zattrs"))]
                size = sum(archive.getinfo(name).file_size for name in names)
                self.budget.require(size, "its metadata would unpack to")
                self._zipped = {name: archive.open(name).read(2**24) for name in names}

    def _read_json(self, key: str, name: str) -> dict[str, Any]:
        if self._zipped is not None:
            data = self._zipped.get(joined(key, name))
        else:
            data = file.read_bytes() if (file := self.path / key / name).is_file() else None
        try:
            return dict(json.loads(data)) if data else {}
        except (ValueError, TypeError) as error:
            raise SkippedError(f"its {name} is damaged") from error

    def _array_metadata(self, key: str) -> dict[str, Any]:
        """The Zarr metadata of the array at `key`, or an empty dict for a group."""
        new = self._read_json(key, "zarr.json")
        return new if new.get("node_type") == "array" else self._read_json(key, ".zarray")

    def identity(self, key: str) -> object:
        return (self.path / key).resolve()

    def names(self, key: str) -> list[str]:
        if self._array_metadata(key):
            return []
        if self._zipped is None:
            return sorted(
                p.name for p in (self.path / key).iterdir() if p.is_dir() and p.name[0] != "."
            )
        prefix = joined(key, "")
        inner = (name.removeprefix(prefix) for name in self._zipped if name.startswith(prefix))
        return sorted({name.split("/")[0] for name in inner if "/" in name})

    def attributes(self, key: str) -> dict[str, Any]:
        found = self._read_json(key, "zarr.json").get("attributes") or self._read_json(
            key, ".zattrs"
        )
        attributes = {name: plain(value) for name, value in found.items()}
        # In version 2, xarray keeps its marker for a missing value as the array's fill value.
        if "_ARRAY_DIMENSIONS" in attributes:
            fill = self._read_json(key, ".zarray").get("fill_value")
            if isinstance(fill, int | float):
                attributes.setdefault("_FillValue", fill)
        return attributes

    def array(self, key: str) -> Any:
        inside = (self.path / key).resolve().is_relative_to(self.path.resolve().parent)
        if not inside and not self.follow_links:
            raise SkippedError(
                "it links out of the recording's folder; pass --follow-links if you trust it"
            )
        description = self._array_metadata(key)
        if not description:
            return None
        codecs = [description.get(name) for name in ("filters", "compressor", "codecs")]
        if "pickle" in json.dumps(codecs).lower():
            raise SkippedError("it holds pickled objects, which could run code")
        try:
            array = self._arrays.open(key)
            self.budget.admit(key, array)
            return self._arrays.chunked(key, array) if array.shape else np.asarray(array[()])
        except ChangedError:
            raise
        except HyperframeError as error:
            raise SkippedError(str(error)) from error
        except Exception as error:
            cause = " ".join(str(error).split())[:120]
            raise SkippedError(f"its type or codec cannot be read ({cause})") from error
