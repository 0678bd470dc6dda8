"""Everything that a loaded recording shows through the public API, in JSON's types."""

import json

import numpy as np


def _plain(value):
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def contents(frame):
    channels = {
        name: {
            "kind": channel.kind,
            "columns": channel.columns,
            "metadata": channel.metadata,
            "timestamps_ns": channel.timestamps_ns.tolist(),
            "valid": channel.valid.tolist(),
            "samples": [_plain(s.sum() if channel.kind == "image" else s) for s in channel],
        }
        for name, channel in frame.channels.items()
    }
    return json.loads(json.dumps({"metadata": frame.metadata, "channels": channels}))
