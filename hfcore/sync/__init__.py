"""Check that a recording's sensors are synchronised, and measure their clock offsets."""
