"""`hillfold reproduce`."""

import importlib
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from hillfold.cli.guards import check_outputs, claim_folder
from hillfold.cli.session import enter_cluster
from hillfold.errors import InputError
from hillfold.storage import files


def reproduce(arguments: Namespace) -> dict[str, Any]:
    settings = {"quick": arguments.quick, "seed": arguments.seed, "verbose": True}
    if arguments.paper == "ensemble":
        settings["data"] = arguments.data and Path(arguments.data)
    elif arguments.data is not None:
        raise InputError("--data is for `reproduce ensemble` only")
    if arguments.report is not None:
        check_outputs({"--report": arguments.report}, [])
    folder = claim_folder(arguments.out or f"hillfold-{arguments.paper}", "reproduce")
    module = importlib.import_module(f"hillfold.reproduce_{arguments.paper}")
    with ExitStack() as stack:
        enter_cluster(stack, arguments)
        store = arguments.store or str(folder / "run.zarr")
        result: dict[str, Any] = module.run(out=folder, store=store, **settings)
    if arguments.report is not None:
        files.put(files.absolute_url(arguments.report), Path(result["report"]).read_bytes())
    print(f"Everything is in {folder}")
    return result
