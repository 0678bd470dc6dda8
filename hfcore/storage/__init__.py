"""Our three layouts, the streaming writer, and where edits are kept."""
