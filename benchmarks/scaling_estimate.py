"""From the task costs measured in one run, estimate a billion rows on many workers."""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import distributed
import numpy as np
import psutil
from dask.utils import key_split
from measure import print_header, print_row

from hillfold.ensemble.regions import MOST_REGION_ROWS
from hillfold.pipelines.denclue import FAN_IN
from hillfold.pipelines.ensemble import MOST_WAVES
from hillfold.pipelines.graph import GOOD_PACK_SECONDS, pack_seconds
from hillfold.pipelines.shuffle import count_rounds

TARGET_ROWS = 10**9
WORKERS = (1, 100, 1000)
LINK_BYTES_PER_SECOND = 1.25e9  # 10 Gbit/s for each worker.
IDLE_SECONDS = 2.0
# The classifier repeats these stages in waves, and waits for the end of each.
IN_WAVES = ("gather", "region", "centres", "assign", "train", "collect")
# DENCLUE's summary has a bounded size, so these stages cost the same for any large table.
ON_SUMMARY = ("finish", "index", "density", "terrain", "climb", "link", "select")
SINGLE_TASKS = ("prepare", "shared")


class Costs(NamedTuple):
    n_rows: int
    seconds: float
    driver_seconds: float
    scheduler_seconds: float
    file_bytes: float
    stages: dict[str, np.ndarray]  # Tasks, CPU seconds and bytes of results.


def measure_costs(client: distributed.Client, n_rows: int, fit: Callable[[], object]) -> Costs:
    """Run `fit` on a cluster whose scheduler is a thread of this process."""

    def worker_totals() -> tuple[float, int]:
        counters = psutil.Process().io_counters()
        return time.process_time(), counters.read_chars + counters.write_chars

    def totals() -> np.ndarray:
        workers = np.sum(list(client.run(worker_totals).values()), axis=0)
        driver = time.thread_time()
        return np.array([time.perf_counter(), driver, time.process_time() - driver, *workers])

    start = totals()
    time.sleep(IDLE_SECONDS)
    idle = totals() - start
    with distributed.get_task_stream(client) as stream:
        start = totals()
        fit()
        used = totals() - start
    seconds, driver, scheduler, worker_seconds, file_bytes = used
    scheduler -= idle[2] * seconds / idle[0]

    stages = defaultdict(lambda: np.zeros(3))
    for task in stream.data:
        spans = [s["stop"] - s["start"] for s in task["startstops"] if s["action"] == "compute"]
        stages[key_split(task["key"])] += (1, sum(spans), task["nbytes"])
    # On a busy machine tasks also wait for a core, which would flatter the speed-up.
    on_cpu = min(worker_seconds / sum(stage[1] for stage in stages.values()), 1)
    stages = {name: stage * (1, on_cpu, 1) for name, stage in stages.items()}
    return Costs(n_rows, seconds, driver, max(scheduler, 0), file_bytes, stages)


def extrapolate(costs: Costs) -> Costs:
    """Costs grow in proportion to the rows. Measure where blocks have reached their full size."""
    growth = TARGET_ROWS / costs.n_rows
    factors = dict.fromkeys(ON_SUMMARY, 1)
    factors |= dict.fromkeys(SINGLE_TASKS, (1, growth, growth))
    factors["route"] = growth * count_rounds(TARGET_ROWS // MOST_REGION_ROWS)
    if "train" in costs.stages:  # A longer wave is packed into longer tasks.
        longer = pack_seconds(growth * costs.stages["train"][1] / MOST_WAVES) / GOOD_PACK_SECONDS
        factors["train"] = (growth / longer, growth, growth)
    stages = {name: stage * factors.get(name, growth) for name, stage in costs.stages.items()}
    more_tasks = sum(stages.values())[0] / sum(costs.stages.values())[0]
    return Costs(
        n_rows=TARGET_ROWS,
        seconds=growth * costs.seconds,
        driver_seconds=growth * costs.driver_seconds,
        scheduler_seconds=more_tasks * costs.scheduler_seconds,
        file_bytes=growth * costs.file_bytes,
        stages=stages,
    )


def delays(costs: Costs, n_workers: int) -> dict[str, float]:
    """Seconds by cause. Stages run one after another, each at the scheduler's or workers' pace."""
    per_task = costs.scheduler_seconds / sum(stage[0] for stage in costs.stages.values())
    found = defaultdict(float, driver=costs.driver_seconds)
    for name, (tasks, seconds, n_bytes) in costs.stages.items():
        mean = (seconds + n_bytes / LINK_BYTES_PER_SECOND) / tasks
        waves = MOST_WAVES if name in IN_WAVES else 1
        rounds = waves * math.ceil(tasks / waves / n_workers)
        if name == "merge":  # A tree, each level of which waits for the one below.
            rounds += math.floor(math.log(tasks, FAN_IN))
        if name == "shared":  # Every worker needs a copy, and those that have one pass it on.
            rounds = tasks * math.log2(2 * n_workers)
        found["parallel work"] += mean * tasks / n_workers
        found[f"waiting for {name}"] += mean * (rounds - tasks / n_workers)
        found["scheduler"] += max(tasks * per_task - mean * rounds, 0)
    return found


def print_estimate(large: Costs) -> None:
    costs = extrapolate(large)
    print(f"\nMeasured at {large.n_rows:,} rows, and extrapolated to {TARGET_ROWS:,}:")
    print_header(["stage", "tasks", "CPU (s)", "results (MB)"])
    for name, measured in large.stages.items():
        pairs = zip(measured / (1, 1, 1e6), costs.stages[name] / (1, 1, 1e6), strict=True)
        print_row([name, *(f"{now:.3g} → {then:.3g}" for now, then in pairs)])
    for name in ("driver_seconds", "scheduler_seconds"):
        print_row([name, "", f"{getattr(large, name):.3g} → {getattr(costs, name):.3g}", ""])

    print()
    print_header(["workers", "time (s)", "speed-up", "file traffic (GB/s)", "largest losses (s)"])
    alone = sum(delays(costs, 1).values())
    for n_workers in WORKERS:
        causes = delays(costs, n_workers)
        seconds = sum(causes.values())
        del causes["parallel work"]
        worst = sorted(causes, key=causes.get, reverse=True)[:3]
        losses = ", ".join(f"{cause} {causes[cause]:.1f}" for cause in worst)
        traffic = costs.file_bytes / seconds / 1e9
        print_row([n_workers, f"{seconds:.1f}", round(alone / seconds), traffic, losses])
