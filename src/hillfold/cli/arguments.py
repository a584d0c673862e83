"""The commands and their options."""

import argparse
import codecs
import math
from collections.abc import Callable
from typing import Any, NoReturn

from hillfold.version import __version__

DATA = "a table: CSV, TSV, text, Parquet, xlsx, ARFF, .npy or Zarr; a file, folder, glob or URL"
OUT = "table to write: .csv, .tsv, .parquet or .zarr"
SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
DECIMALS = {"point": ".", ".": ".", "comma": ",", ",": ","}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def make_parser() -> Parser:
    parser = Parser(
        prog="hillfold",
        description="Cluster and classify tables, on a laptop or a cluster, with nothing to tune.",
        epilog="Start with `hillfold demo`. Each command has its own --help.",
    )
    parser.add_argument("--version", action="version", version=f"hillfold {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, handler: str, summary: str) -> argparse.ArgumentParser:
        child = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        child.set_defaults(handler=handler)
        child.add_argument("--json", action="store_true", help="print only JSON on standard output")
        return child

    _cluster(command("cluster", "cluster.cluster", "find the clusters in a table"))
    _train(command("train", "classify.train", "fit a classifier and save it"))
    _predict(command("predict", "predict.predict", "apply a saved model to a table"))
    _evaluate(command("evaluate", "classify.evaluate", "cross-validate the classifier"))
    _reproduce(command("reproduce", "reproduce.reproduce", "rerun a paper's experiments"))
    status = command("status", "show.status", "show the progress of the runs in a store")
    status.add_argument("store", metavar="STORE")
    profile = command("profile", "show.profile", "list cluster profiles, or print one")
    profile.add_argument("name", metavar="NAME_OR_PATH", nargs="?")
    profile.add_argument("--job-script", action="store_true", help="print the job it would submit")
    demo = command("demo", "demo.demo", "run both methods on data that ships in scikit-learn")
    demo.add_argument("--out", metavar="FOLDER", default="hillfold-demo", help="(%(default)s)")
    _running(demo, "inside the folder", stages=False)
    return parser


def _cluster(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help=DATA)
    parser.add_argument("--out", metavar="TABLE", help=OUT)
    parser.add_argument("--model", metavar="FILE", help="also save the model, for predict")
    _outputs(parser)
    method = parser.add_argument_group("method").add_argument
    method("--bandwidth", type=_bandwidth, help="auto (the default), sgd, paper or a number")
    method("--metric", choices=["euclidean", "haversine", "cosine"], help="(euclidean)")
    method("--n-clusters", metavar="N", type=_whole(1), help="cut the merge tree into this many")
    method("--min-cluster-size", metavar="ROWS", type=_whole(1), help="the smallest cluster")
    method("--min-density", metavar="SHARE", type=float, help="lower peaks than this are noise")
    method("--no-noise", dest="noise", action="store_false", help="give every row a cluster")
    method("--learning-rate", metavar="RATE", type=float, help="for --bandwidth paper")
    method("--scale", action="store_true", help="give all columns the same spread")
    method("--exact", action="store_true", help="climb from every row (slow)")
    _reading(parser)
    _running(parser, "beside --out")


def _train(parser: argparse.ArgumentParser) -> None:
    _classifier(parser)
    parser.add_argument("--model", metavar="FILE", help="model file to write")
    _reading(parser, categories=True)
    _running(parser, "beside --model")


def _predict(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from train, or cluster --model")
    parser.add_argument("data", metavar="DATA", help=DATA)
    parser.add_argument("--out", metavar="TABLE", help=OUT)
    _outputs(parser)
    _reading(parser)
    _running(parser, "beside --out, and only for a large text table")


def _evaluate(parser: argparse.ArgumentParser) -> None:
    _classifier(parser)
    add = parser.add_argument_group("cross-validation").add_argument
    add("--folds", "--cv", metavar="N", type=_whole(2), dest="cv", help="stratified folds (5)")
    add("--repeats", metavar="N", type=_whole(1), help="times to shuffle and repeat (1)")
    add("--groups", metavar="COLUMN", help="keep rows that share this column's value in one fold")
    _reading(parser, categories=True)
    _running(parser, "in the current folder")


def _reproduce(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paper", choices=["ensemble", "denclue"])
    parser.add_argument("--out", metavar="FOLDER", help="(hillfold-ensemble or hillfold-denclue)")
    parser.add_argument("--quick", action="store_true", help="a smaller version of each experiment")
    parser.add_argument("--data", metavar="FOLDER", help="your own copies of the ensemble sets")
    parser.add_argument("--report", metavar="FILE.html", help="also copy the report to this file")
    _running(parser, "inside the folder", stages=False)


def _classifier(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help=DATA)
    parser.add_argument("--target", metavar="COLUMN", required=True, help="the class of each row")
    add = parser.add_argument_group("method").add_argument
    add("--n-levels", "--levels", metavar="N", type=_whole(1), help="clusterings in the ensemble")
    add("--n-clusters", "--clusters", metavar="N", type=_whole(1), help="clusters in each level")
    add("--partitioner", choices=["kmeans", "denclue"], help="how levels are clustered (kmeans)")
    add("--class-weight", choices=["balanced"], help="count rare classes as much as common ones")
    add("--trainer", choices=["lbfgs", "lm", "backprop"], help="the last two are the paper's")


def _outputs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--keep", **_names("copy these columns into the output"))
    parser.add_argument("--probabilities", action="store_true", help="also write probabilities")


def _reading(parser: argparse.ArgumentParser, categories: bool = False) -> None:
    about = "Name columns with commas between, or give their positions from 1."
    add = parser.add_argument_group("reading the table", about).add_argument
    add("--columns", **_names("use only these columns as features"))
    add("--exclude", **_names("leave these columns out"))
    if categories:
        add("--categorical", **_names("read these columns as categories, even if numeric"))
    add("--case-sensitive", action="store_true", help="tell apart text that differs only by case")
    add("--encoding", type=_encoding, default="utf-8", help="of a text file (%(default)s)")
    add("--separator", type=_separator, help="one character, tab or space (detected)")
    add("--decimal", type=_decimal, metavar="{point,comma}", help="the decimal mark (detected)")
    add("--header-row", metavar="N", type=_whole(0), help="the row of names; 0 if none (detected)")
    add("--sheet", help="the sheet of a workbook")


def _running(parser: argparse.ArgumentParser, store: str, stages: bool = True) -> None:
    group = parser.add_argument_group("running")
    add = group.add_argument
    add("--store", metavar="FOLDER", help=f"Zarr store from which a rerun resumes ({store})")
    add("--seed", metavar="N", type=_whole(0, 2**32 - 1), default=0, help="(%(default)s)")
    if stages:
        add("--report", metavar="FILE.html", help="write a self-contained report")
        add("--jobs", metavar="N", type=_whole(1), help="local threads (every core)")
        add("--dry-run", action="store_true", help="print the plan and stop")
    add("--no-pack", action="store_true", help="run each small task as a Dask task of its own")
    where = group.add_mutually_exclusive_group().add_argument
    where("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler")
    where("--scheduler-file", metavar="PATH", help="run on the scheduler that this file names")
    where("--cluster-config", metavar="NAME_OR_PATH", help="start the cluster in this profile")


def _names(summary: str) -> dict[str, Any]:
    return {"metavar": "NAMES", "action": "append", "default": [], "help": summary}


def _whole(least: int, most: float = math.inf) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= most:
            bounds = f"from {least}" + ("" if most == math.inf else f" to {most}")
            raise argparse.ArgumentTypeError(f"expected a whole number {bounds}, not {text!r}")
        return int(text)

    return convert


def _bandwidth(text: str) -> str | float:
    if text in ("auto", "sgd", "paper"):
        return text
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(
        f"expected auto, sgd, paper or a positive number, not {text!r}"
    )


def _encoding(name: str) -> str:
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except LookupError:
        raise argparse.ArgumentTypeError(f"unknown encoding {name!r}") from None


def _separator(text: str) -> str:
    separator = SEPARATORS.get(text, text)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise argparse.ArgumentTypeError(f"expected one character, tab or space, not {text!r}")
    return separator


def _decimal(text: str) -> str:
    if text not in DECIMALS:
        raise argparse.ArgumentTypeError(f"expected point or comma, not {text!r}")
    return DECIMALS[text]
