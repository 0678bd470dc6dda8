"""What users add to a recording: tracks of any annotation type, ranges, and all edits."""
