"""Which codec decodes a topic."""

from __future__ import annotations

from functools import lru_cache

from hfcore.errors import HyperframeError
from hfcore.readers.logs.codecs import Codec, JsonCodec, ProtobufCodec
from hfcore.readers.logs.index import Topic


def codec_for(topic: Topic) -> Codec:
    """If the topic cannot be decoded, raises a `HyperframeError` that gives only the cause."""
    return _codec(Topic("", topic.type, topic.encoding, topic.schema, topic.schema_encoding))


@lru_cache(maxsize=256)
def _codec(topic: Topic) -> Codec:
    try:
        if topic.encoding in ("ros1", "cdr"):
            from hfcore.readers.logs.ros_codec import RosCodec

            return RosCodec(topic)
        if topic.encoding == "protobuf":
            return ProtobufCodec(topic)
    except HyperframeError:
        raise
    except Exception as error:
        raise HyperframeError(f"the definition of {topic.type} cannot be read") from error
    if topic.encoding == "json":
        return JsonCodec()
    raise HyperframeError(f"messages encoded as {topic.encoding!r} are not read here")
