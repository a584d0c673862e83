"""`hillfold status` and `hillfold profile`, which only look."""

import time
from argparse import Namespace
from typing import Any

from hillfold.errors import InputError


def status(arguments: Namespace) -> dict[str, Any]:
    from hillfold.pipelines.progress import describe_progress, duration
    from hillfold.storage.run_store import read_status

    runs = read_status(arguments.store)
    for run in runs:
        detail = describe_progress(run) if run["state"] == "running" else run["error"]
        age = duration(max(time.time() - run["updated"], 0))
        print(f"{run['run']}: {run['state']}{f', {detail}' if detail else ''} (as of {age} ago)")
        for name, stage in run["stages"].items():
            print(f"  {name:<12}{stage['done']:>10,} of {stage['tasks']:,} tasks")
    if not runs:
        print("No run has got past reading its input yet.")
    return {"store": arguments.store, "runs": runs}


def profile(arguments: Namespace) -> dict[str, str]:
    from hillfold.cluster_configs import profiles

    if arguments.name is None:
        if arguments.job_script:
            raise InputError("--job-script needs the name or path of a profile")
        summaries = profiles.summaries()
        for name, summary in summaries.items():
            print(f"{name:<12}{summary}")
        return summaries
    if arguments.job_script:
        from hillfold.cluster_configs.jobs import job_script

        text = job_script(arguments.name)
    else:
        text = profiles.text(arguments.name)
    print(text, end="")
    return {"text": text}
