"""A study's table."""

import numpy as np

from seldlab.ablation.study import Study
from seldlab.files import write_json
from seldlab.metrics import official
from seldlab.text import SCORE_FORMATS, aligned, format_score


def publish(study: Study) -> str:
    """Save the study's results, and return its table for the terminal."""
    metric, rows, lines = study.config.dataset.metric, [], []
    for row in study.rows:
        runs = [run for by_fold in study.runs(row).values() for run in by_fold.values()]
        counts = [result["counts"][metric] for run in runs if (result := run.result())]
        pooled = {name: np.concatenate([each[name] for each in counts]).sum(axis=0) for name in (counts or [{}])[0]}
        scores = official.score(metric, pooled) if counts else None
        entry = {"name": row.name, "parameters": row.parameters, "runs_done": len(counts), "runs_total": len(runs)}
        rows.append(entry | {"metrics": scores})
        cells = [f"{SCORE_FORMATS[name][0]} {format_score(name, value)}" for name, value in (scores or {}).items()]
        lines.append([row.name, f"{len(counts)}/{len(runs)}", "  ".join(cells)])
    write_json(study.folder / "results.json", {"rows": rows}, indent=2)
    return aligned(lines)
