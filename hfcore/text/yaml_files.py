"""Parsing YAML, with a limit on what its aliases may expand to."""

from __future__ import annotations

from typing import Any

from hfcore.errors import HyperframeError

MAX_REPEATED_CHARACTERS = 1_000_000
"""How much text a file's aliases may repeat in all.

Calibration and dataset files repeat a few hundred characters. Nested aliases in a file of 500 bytes
can repeat billions.
"""


def load_yaml(text: str | bytes, *, as_text: bool = False) -> Any:
    """Parse one YAML document. With `as_text`, every value stays text, and tags are ignored.

    Bad syntax raises `yaml.YAMLError`. Aliases past the limit raise `HyperframeError`.
    """
    import yaml

    loader: Any = yaml.BaseLoader(text) if as_text else yaml.SafeLoader(text)
    try:
        root = loader.get_single_node()
        if root is None:
            return None
        _check_aliases(root)
        return loader.construct_document(root)
    except RecursionError:
        raise _too_large("its values are nested too deeply, or an alias contains itself") from None


def _check_aliases(root: Any) -> None:
    """Measure the expansion without making it. An alias is a node that is reached again."""
    sizes: dict[int, int] = {}
    repeated = 0

    def size_of(node: Any) -> int:
        nonlocal repeated
        if id(node) in sizes:
            repeated += sizes[id(node)]
            if repeated > MAX_REPEATED_CHARACTERS:
                raise _too_large(
                    f"its aliases repeat more than {MAX_REPEATED_CHARACTERS:,} characters"
                )
        elif node.id == "scalar":
            sizes[id(node)] = 1 + len(node.value)
        elif node.id == "sequence":
            sizes[id(node)] = 1 + sum(map(size_of, node.value))
        else:
            sizes[id(node)] = 1 + sum(size_of(key) + size_of(value) for key, value in node.value)
        return sizes[id(node)]

    size_of(root)


def _too_large(cause: str) -> HyperframeError:
    return HyperframeError(f"{cause}. Write the values out without aliases.", code="too_large")
