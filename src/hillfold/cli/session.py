"""What the commands that compute share: the cluster, the store, the table and the outcome."""

import posixpath
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import fields
from pathlib import Path
from typing import Any

import dask

import hillfold
from hillfold.cli.guards import check_outputs, store_beside
from hillfold.errors import InputError
from hillfold.pipelines.plan import Plan
from hillfold.pipelines.progress import LOG_SECONDS
from hillfold.pipelines.schedulers import compute_collections, thread_count
from hillfold.storage import files
from hillfold.storage.run_store import claim_store, subgroup
from hillfold.storage.tables.cells import ReadOptions, counted, listed
from hillfold.storage.tables.columns import CategoryColumn
from hillfold.storage.tables.selection import Selection, Wishes
from hillfold.storage.tables.source import Source, open_source
from hillfold.storage.tables.spool import spool_folder
from hillfold.storage.tables.table import Table, load

# Column names in one line of text. --json has them all.
MOST_SHOWN = 40


def enter_cluster(stack: ExitStack, arguments: Namespace) -> None:
    """Send the work to where the options say, until the stack closes."""
    if arguments.no_pack:
        stack.enter_context(dask.config.set({"hillfold.pack": False}))
    if arguments.scheduler is not None:
        stack.enter_context(hillfold.connect("scheduler", address=arguments.scheduler))
    elif arguments.scheduler_file is not None:
        stack.enter_context(hillfold.connect("scheduler", scheduler_file=arguments.scheduler_file))
    elif arguments.cluster_config is not None:
        stack.enter_context(hillfold.connect(arguments.cluster_config))


class Session(ExitStack):
    """One command on one table. `result` gathers what --json prints.

    `writes` names the command's output options, the one that it cannot do without first.
    """

    def __init__(
        self, arguments: Namespace, writes: Sequence[str], reads: Sequence[str] = ()
    ) -> None:
        super().__init__()
        self.arguments = arguments
        self.result: dict[str, Any] = {"data": arguments.data}
        self._connected = arguments.dry_run  # connecting may submit jobs
        self._n_notes = 0
        main = writes and getattr(arguments, writes[0])
        if writes and not main and not arguments.dry_run:
            raise InputError(f"say where to write with --{writes[0]}")
        options = {field.name: getattr(arguments, field.name) for field in fields(ReadOptions)}
        self.source: Source = open_source(arguments.data, ReadOptions(**options))
        paths = [file.path for file in self.source.files]
        self.name = posixpath.basename(posixpath.commonpath(paths))
        self.store: str = arguments.store or store_beside(main or self.name)
        given = {f"--{name}": getattr(arguments, name) for name in (*writes, "report")}
        outputs = {option: value for option, value in given.items() if value is not None}
        inputs = [arguments.data, *reads, *(file.name for file in self.source.files)]
        check_outputs({**outputs, "--store": self.store}, inputs)

    def wishes(self, classifying: bool, **labels: str | None) -> Wishes:
        named = {name: getattr(self.arguments, name, ()) for name in ("categorical", "keep")}
        roles = {role: name for role, name in labels.items() if name is not None}
        return Wishes(
            self.arguments.columns,
            self.arguments.exclude,
            labels=roles,
            classifying=classifying,
            **named,
        )

    def settings(self, *names: str) -> dict[str, Any]:
        """Those of the named options that the user gave, so that the rest keep their defaults."""
        given = {name: getattr(self.arguments, name) for name in names}
        return {name: value for name, value in given.items() if value is not None}

    def running(self) -> dict[str, Any]:
        """The parameters that both estimators take."""
        seed, jobs = self.arguments.seed, self.arguments.jobs
        return {"store": self.store, "n_jobs": jobs, "random_state": seed, "verbose": True}

    def load(self, selection: Selection) -> Table:
        """Read the table and say which of its columns are used."""
        n_threads = thread_count(self.arguments.jobs)
        progress = _row_counter(self.arguments.data)
        table = load(self.source, selection, self.compute, self._spool_folder, n_threads, progress)
        used = [column.source for column in selection.features]
        texts = [c.source for c in selection.features if isinstance(c, CategoryColumn)]
        print(f"Read {counted(table.n_rows, 'row')} from {self.arguments.data}")
        print(f"Using {counted(len(used), 'column')}: {listed(used, MOST_SHOWN)}")
        if texts:
            print(f"As categories: {listed(texts)}")
        if selection.left_out:
            print(f"Left out: {_with_reasons(selection.left_out)}")
        self.result |= {"n_rows": table.n_rows, "columns": used, "categorical": texts}
        self.result |= {"left_out": selection.left_out, "notes": self.source.notes, "outputs": {}}
        self.show_notes()
        return table

    def show_notes(self) -> None:
        for note in self.source.notes[self._n_notes :]:
            print(f"Note: {note}")
        self._n_notes = len(self.source.notes)

    def connect(self) -> None:
        """Called as late as possible, so that bad input is refused before any job is queued."""
        if not self._connected:
            self._connected = True
            enter_cluster(self, self.arguments)

    def compute(self, collections: list[Any]) -> list[Any]:
        if not any(map(dask.is_dask_collection, collections)):
            return collections
        self.connect()
        return compute_collections(collections, self.arguments.jobs)

    def planned(self, plan: Plan) -> dict[str, Any]:
        print(plan)
        return self.result | {"plan": plan.to_json()}

    def wrote(self, kind: str, location: str) -> None:
        self.show_notes()
        self.result["outputs"][kind] = location
        print(f"{kind.capitalize()}: {location}")

    def save_model(self, model: Any) -> None:
        if self.arguments.model is not None:
            model.save(self.arguments.model)
            self.wrote("model", self.arguments.model)

    def save_report(self, function: str, *subjects: Any) -> None:
        """Write --report, if it was given, with that function of `hillfold.report`."""
        if self.arguments.report is None:
            return
        import hillfold.report

        facts = {
            "Data": self.arguments.data,
            "Columns used": listed(self.result["columns"], MOST_SHOWN),
        }
        if self.result["left_out"]:
            facts["Columns left out"] = _with_reasons(self.result["left_out"])
        report = getattr(hillfold.report, function)(*subjects, title=self.name, facts=facts)
        report.save(self.arguments.report)
        self.wrote("report", self.arguments.report)

    def _spool_folder(self) -> str:
        if not self.arguments.dry_run:
            return self.enter_context(spool_folder(subgroup(claim_store(self.store), "tables")))
        # A dry run leaves no store behind, but the table may be too large for /tmp.
        url = files.absolute_url(self.store)
        beside = None if files.is_remote(url) else next(p for p in Path(url).parents if p.exists())
        return self.enter_context(tempfile.TemporaryDirectory(files.PARTIAL_SUFFIX, ".", beside))


def _with_reasons(left_out: dict[str, str]) -> str:
    return listed([f"{name} ({reason})" for name, reason in left_out.items()], MOST_SHOWN)


def _row_counter(name: str) -> Callable[[int], None]:
    total, shown = 0, time.monotonic()

    def add(n_rows: int) -> None:
        nonlocal total, shown
        total += n_rows
        if time.monotonic() - shown > LOG_SECONDS:
            shown = time.monotonic()
            print(f"Reading {name}: {total:,} rows so far", file=sys.stderr)

    return add
