"""What the window knows: the document, the playhead, the selection, and background work."""
