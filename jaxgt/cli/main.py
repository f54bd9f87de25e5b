"""The flags of the `jaxgt` command."""

from collections.abc import Sequence
from pathlib import Path

from jaxgt._version import __version__
from jaxgt._xla.cpu import configure_cpu
from jaxgt.cli.cache import use_compilation_cache
from jaxgt.cli.terminal import BriefParser, one_line_errors

_ABOUT = (
    "Learns online, in one pass, to predict a discounted average of a log's columns. Every column "
    "of numbers, or of a few categories, is an input."
)


def parser() -> BriefParser:
    whole = BriefParser(prog="jaxgt", description="Learn an agent's state by generate-and-test.")
    whole.add_argument("--version", action="version", version=f"jaxgt {__version__}")
    commands = whole.add_subparsers(required=True, metavar="COMMAND")
    predict = commands.add_parser(
        "predict", help="predict columns of a recorded log", description=_ABOUT, allow_abbrev=False
    )
    add = predict.add_argument
    add("log", type=Path, metavar="LOG", help="text, xlsx, Parquet, JSON Lines or NumPy")
    add("--target", action="append", metavar="COLUMN", help="a column to predict; may repeat")
    add("--horizon", type=float, metavar="STEPS", help="how far ahead, in rows: 1 is the next")
    add("--discount", type=float, metavar="GAMMA", help="or that as a discount, 1 - 1/STEPS")
    add("--series", metavar="COLUMN", help="tells devices apart; each is learned by itself")
    add("--out", type=Path, default=Path("results"), metavar="DIR", help="default: results")
    add("--save", type=Path, metavar="FILE", help="save the agent at the end")
    add("--resume", type=Path, metavar="FILE", help="carry on from a saved agent and its settings")
    add = predict.add_argument_group("reading the log").add_argument
    add("--missing", action="append", metavar="VALUE", help="means missing, as -999; may repeat")
    add("--ignore", action="append", metavar="COLUMN", help="leave it out; may repeat")
    add("--time", action="append", metavar="COLUMN", help="the time, if it is not found")
    add("--delimiter", type=_delimiter, metavar="CHARACTER", help="or tab; by default it is found")
    add("--decimal", metavar="MARK", help=". or , if the numbers leave it open")
    add("--encoding", metavar="NAME", help="if not UTF-8, UTF-16 or Windows-1252, as cp1251")
    add("--header", type=int, metavar="LINE", help="the line of names, or 0 for no header")
    add = predict.add_argument_group("the agent").add_argument
    add("--agent", metavar="NAME", help="v2, the default, or v1")
    add("--max-traces", type=int, metavar="N", help="chooses v1; default: 100")
    add("--max-imprints", type=int, metavar="N", help="chooses v1; default: 20")
    add("--seed", type=int, metavar="N", help="default: 0")
    return whole


def _delimiter(text: str) -> str:
    return {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)


def main(arguments: Sequence[str] | None = None) -> None:
    flags = parser().parse_args(arguments)
    with one_line_errors():
        configure_cpu()
        use_compilation_cache()
        from jaxgt.cli import predict  # here, so that --help does not wait for pandas

        predict.run(**vars(flags))
