"""Text files as people save them: their encoding, their delimiter, and their cells."""
