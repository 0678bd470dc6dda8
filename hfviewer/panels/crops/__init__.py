"""The strip of the selected track's crops."""
