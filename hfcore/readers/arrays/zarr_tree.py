"""A Zarr v2 or v3 store, in a folder or a zip file, as a `Tree`."""

from __future__ import annotations

import json
import warnings
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from hfcore.model.sources import Handle
from hfcore.readers.arrays.tree import SkippedError, Tree, joined, plain
from hfcore.storage.chunked import Chunked

MARKS = ("zarr.json", ".zgroup", ".zarray")


class _Arrays:
    """Opens arrays by key, without reading the groups above them."""

    def __init__(self, path: Path) -> None:
        from zarr import storage

        self._store = (
            storage.LocalStore(path, read_only=True)
            if path.is_dir()
            else storage.ZipStore(path, mode="r")
        )

    def __getitem__(self, key: str) -> Any:
        import zarr

        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return zarr.open_array(self._store, path=key, mode="r")


class ZarrTree(Tree):
    format = "Zarr"

    def __init__(self, path: Path, follow_links: bool) -> None:
        super().__init__(path, follow_links)
        self._arrays = Handle(lambda: _Arrays(path))
        self._zipped: dict[str, bytes] | None = None
        if path.is_file():
            with zipfile.ZipFile(path) as archive:
                names = [n for n in archive.namelist() if n.endswith((*MARKS, ".zattrs"))]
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
        return {name: plain(value) for name, value in found.items()}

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
            with self._arrays as arrays:
                array = arrays[key]
                return (
                    Chunked(self._arrays, key, array, self.path)
                    if array.shape
                    else np.asarray(array[()])
                )
        except Exception as error:
            cause = " ".join(str(error).split())[:120]
            raise SkippedError(f"its type or codec cannot be read ({cause})") from error
