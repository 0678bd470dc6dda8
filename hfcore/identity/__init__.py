"""How edits recognise their channels and samples after a source has changed."""
