"""The labelled ranges alone, as a CSV file that `import_labels` reads."""

from __future__ import annotations

from hfcore.exporters.pieces import Format, Job
from hfcore.labelformats import ranges_csv
from hfcore.model.ranges import LABEL


def _write(job: Job) -> None:
    spans = [(p.name, s) for p in job.pieces for s in p.frame._context.spans if s.kind == LABEL]
    ranges_csv.write(job.out, spans)


FORMAT = Format("Range labels (.csv)", _write, suffix=".csv")
