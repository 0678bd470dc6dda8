"""What a reader said about a recording."""


def said(frame, kind=None):
    """The messages of its findings, of one kind or all, as one text."""
    return "\n".join(f.message for f in frame.context.findings if kind in (None, f.kind))
