"""Tagging and experiments on a Ray cluster. Ray schedules the work, and repeats that of a lost worker."""

from __future__ import annotations

import math
import os
import warnings
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import ray
import ray.data
from ray.exceptions import RayError, RayTaskError

from tagloom import _native
from tagloom._calls import Progress, ProgressBar, TagloomWarning, calling, is_interactive
from tagloom._columns import Columns
from tagloom._sources import Path
from tagloom._tagger import Tagger, load

__all__ = ["experiment", "tag"]


class _Worker:
    def __init__(self, model: list[Any], column: str | None, prefix: str, threads: int) -> None:
        # `model` is a reference inside a list, which keeps Ray from resolving it before this call.
        self.columns = Columns(Tagger.from_bytes(ray.get(model[0])), column, prefix)
        self.threads = threads

    def __call__(self, table: Any) -> Any:
        batch = table.select(list(self.columns.inputs(table.column_names))).to_pydict()
        predicted = pa.table(self.columns.values(batch, self.threads), self.columns.schema())
        table = table.select([name for name in table.column_names if name not in predicted.column_names])
        for field, values in zip(predicted.schema, predicted.columns, strict=True):
            table = table.append_column(field, values)
        return table


def _threads(options: dict[str, Any]) -> int:
    return max(1, math.floor(options.setdefault("num_cpus", 1)))


def tag(
    tagger: Tagger | Path,
    dataset: Any,
    *,
    column: str | None = None,
    prefix: str = "predicted_",
    **options: Any,
) -> Any:
    """A Ray Dataset with the answers of a tagger, or of a model file on this machine, as more columns.

    `column` and the new columns are those of `tagloom.datasets.tag`. Each worker loads the model once. The
    `options` go to `map_batches`; a worker has as many threads as `num_cpus`, which is 1 by default.
    """
    model = ray.put((tagger if isinstance(tagger, Tagger) else load(tagger)).to_bytes())
    arguments = [model], column, prefix, _threads(options)
    options.setdefault("batch_size", 1024)
    return dataset.map_batches(_Worker, fn_constructor_args=arguments, batch_format="pyarrow", **options)


def _execute(run: str, threads: int) -> str:
    with TemporaryDirectory() as folder, calling() as call:
        return _native.execute(call, run, threads, os.path.join(folder, "checkpoints"))


def experiment(
    plan: Path,
    out: Path,
    *,
    data: Path | None = None,
    force: bool = False,
    progress: Progress = None,
    **options: Any,
) -> str:
    """Does what `tagloom experiment PLAN --out OUT --data DATA` does, with a Ray task for each run.

    Every node must have the plan's files at the same paths. `out` is written by this process alone, as each
    run ends, so a second call goes on where the first stopped. The `options` go to `ray.remote`, such as
    `num_cpus`. Returns the tables in Markdown. If runs fail, the rest are finished and tabled before
    RuntimeError is raised.
    """
    with calling() as call:
        planned = _native.Experiment(call, plan, out, data, force)
    threads = _threads(options)
    bar = ProgressBar("runs")
    task = ray.remote(**options)(_execute)
    running = {task.remote(run, threads): name for name, run in planned.pending()}
    is_shown = is_interactive() if progress is None else progress
    report = progress if callable(progress) else bar if is_shown else None
    count = len(running)
    failures: dict[str, str] = {}
    notes: dict[str, str] = {}
    try:
        while running:
            [ended], _ = ray.wait(list(running))
            name = running.pop(ended)
            try:
                # Runs repeat a warning with other details, which runs.jsonl has. Keep one of each kind.
                notes |= {note.partition("`")[0]: note for note in planned.save(ray.get(ended))}
            except RayError as error:
                failures[name] = str(error.cause if isinstance(error, RayTaskError) else error)
            if report:
                report(1 - len(running) / count)
    finally:
        bar.clear()
        for reference in running:
            ray.cancel(reference, force=True)
    for note in notes.values():
        warnings.warn(note, TagloomWarning, stacklevel=2)
    with calling() as call:
        tables = planned.summarise(call, failures)
    if failures:
        cause = f"{len(failures)} of the runs failed, and the tables lack them; the first says"
        raise RuntimeError(f"{os.path.join(out, 'runs.jsonl')}: {cause}: {next(iter(failures.values()))}")
    return tables
