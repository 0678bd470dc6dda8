"""The editor: commands, undo, the journal and saving."""
