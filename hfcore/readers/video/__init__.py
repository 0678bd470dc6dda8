"""Video files, and the decoding of frames by number that video in logs shares."""
