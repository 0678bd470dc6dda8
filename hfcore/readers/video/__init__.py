"""Reading video files, and random access to frames, which video topics in logs use too."""
