"""Each measurement beside its baseline, in one run: `./run bench [ROW...]`."""
