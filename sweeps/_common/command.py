"""The command line that every study shares."""

import argparse
import dataclasses
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax

import jaxgt
from jaxgt.cli.cache import use_compilation_cache
from jaxgt.cli.terminal import BriefParser, count, count_to, one_line_errors
from jaxgt.io.archive import prepare_folder
from jaxgt.study.backends import BACKENDS
from jaxgt.study.grids import Grid
from jaxgt.study.progress import duration
from jaxgt.study.study import MOST_RUNS, check_runs
from sweeps._common.output import Output

Studies = dict[str, jaxgt.Study]
Results = dict[str, jaxgt.Result]
count_runs, count_trials = count_to(MOST_RUNS), count_to(10**7)
OUT_FLAG: Any = {"type": Path, "default": "results", "metavar": "DIR", "help": "default: results"}


class Size(NamedTuple):
    """How many runs of each setting a command makes, and how long each is."""

    seeds: int
    trials: int
    whole: bool = True  # false where a study leaves out some of its parts to be quick
    unit: str = "trials"  # what `trials` counts, and the name of its flag

    def __str__(self) -> str:
        parts = "" if self.whole else ", some parts only"
        return f"{self.seeds} seed{'s' * (self.seeds > 1)}, {self.trials:,} {self.unit}{parts}"

    def study(self, grid: Grid | None, **options: Any) -> jaxgt.Study:
        """Returns a prediction study. The grid or the settings name its agent and problem."""
        options = {"seeds": self.seeds, "trials": self.trials} | options
        options |= {"agent": None, "problem": None}
        return jaxgt.prediction_study(grid=grid, **options)


def tuning_seeds(count: int, skipped: int = 0) -> range:
    """Returns seeds that no study reports on, so that tuning cannot fit its luck."""
    return range(1000 + skipped, 1000 + skipped + count)


def start(name: str, flags: argparse.Namespace) -> Output:
    """Sets JAX up for a command, and returns where it writes."""
    jaxgt.configure_cpu()
    use_compilation_cache()
    return Output(prepare_folder(flags.out), name)


class Parser(BriefParser):
    def __init__(self, name: str, about: str | None, full: str) -> None:
        super().__init__(prog=f"python -m sweeps.{name}", description=about)
        self.add_argument("--full", action="store_true", help=full)
        self.add_argument("--seeds", type=count_runs, metavar="N", help="runs of each setting")
        self.add_argument("--out", **OUT_FLAG)


def _part(text: str) -> tuple[int, int]:
    index, _, total = text.partition("/")
    if not (index.isdecimal() and total.isdecimal() and 1 <= int(index) <= int(total)):
        raise argparse.ArgumentTypeError(f"got {text!r}; pass I/N with I from 1 to N, such as 1/4")
    return int(index), int(total)


@dataclasses.dataclass(frozen=True)
class Sweep:
    """A command. The study named "" is the main one, and is saved as NAME.npz.

    `name` is its module within `sweeps`. In the names of files, its dots become underscores.
    """

    name: str
    about: str | None
    quick: Size
    full: Size
    studies: Callable[..., Studies]  # takes a size
    report: Callable[..., None]  # takes the results and an output
    full_takes: str = ""  # where the quick size leaves out the slowest parts

    @one_line_errors()
    def main(self) -> None:
        self.run(self.parse(self.parser()))

    def parser(self) -> Parser:
        """Returns the shared flags. A command may add its own, then call `parse` and `run`."""
        parser = Parser(self.name, self.about, full=f"{self.full} (default: {self.quick})")
        add, unit = parser.add_argument, self.full.unit
        length = count_trials if unit == "trials" else count
        add(f"--{unit}", dest="trials", type=length, metavar="N", help=f"{unit} in a run")
        add(
            "--width", type=count_runs, metavar="N", help="lanes in one vmap (default: by platform)"
        )
        add("--backend", choices=BACKENDS, help="default: auto, the kernel where it can run")
        add("--checkpoint-seconds", type=float, default=60, metavar="S", help="default: 60")
        add("--shard", type=_part, metavar="I/N", help="run one part; the plain command gathers")
        add("--distributed", action="store_true", help="join the hosts that SLURM or a pod names")
        add("--coordinator", metavar="HOST:PORT", help="or join by hand, at process 1's address")
        add("--process", type=_part, metavar="I/N", help="this process, with --coordinator")
        return parser

    def parse(self, parser: Parser) -> argparse.Namespace:
        flags = parser.parse_args()
        if bool(flags.coordinator) != bool(flags.process):
            parser.error("--coordinator and --process go together; pass both")
        if flags.coordinator and not flags.coordinator.rpartition(":")[2].isdecimal():
            parser.error(f"--coordinator is {flags.coordinator!r}; pass HOST:PORT")
        return flags

    def size(self, flags: argparse.Namespace) -> Size:
        base = self.full if flags.full else self.quick
        return base._replace(seeds=flags.seeds or base.seeds, trials=flags.trials or base.trials)

    def run(self, flags: argparse.Namespace, *request: Any) -> None:
        """Runs the studies, and reports. Both also get `request`, made from a command's flags."""
        output, size = start(self.name.replace(".", "_"), flags), self.size(flags)
        _join_hosts(flags)
        if size.seeds > self.full.seeds:  # all parts are kept, so the limit is on their sum
            parts = self.studies(size._replace(seeds=1), *request).values()
            check_runs(sum(math.prod(map(len, part.axes.values())) for part in parts), size.seeds)
        studies, folder = self.studies(size, *request), flags.out / f"{output.name}.checkpoints"
        options = {"width": flags.width, "checkpoint_seconds": flags.checkpoint_seconds}
        options["backend"] = flags.backend or "auto"
        leads = jax.process_index() == 0
        if leads:
            devices = f"{jax.device_count()} × {jax.local_devices()[0].device_kind}"
            print(f"{self.name}: {size}, on {devices}", flush=True)
        if flags.shard:
            for part, study in studies.items():
                study.run_shard(flags.shard[0], flags.shard[1], folder / part, **options)
            print("Shard {}/{} is done. Without --shard, the command gathers.".format(*flags.shard))
            return
        results = {part: study.run(folder / part, **options) for part, study in studies.items()}
        if not leads:
            return
        _tell_backends(results, options["backend"])
        reduced = size.seeds < self.full.seeds or size.trials < self.full.trials or not size.whole
        output.caption = f"Reduced size: {size} (--full has {self.full})" if reduced else str(size)
        for part, result in results.items():
            result.save(output.path(part, "npz"))
        self.report(results, output, *request)
        output.list_files()
        if reduced and results:
            takes = self.full_takes or _time_for(
                self.studies(self.full, *request), studies, results
            )
            print(f"This was {size}. --full ({self.full}) would take about {takes}.")


def _time_for(wanted: Studies, done: Studies, results: Results) -> str:
    """Returns how long the wanted studies would take, at the speed of those that are done."""
    rates = {part: results[part].seconds / done[part].total_steps for part in done}
    slowest = max(rates.values())
    seconds = sum(rates.get(part, slowest) * study.total_steps for part, study in wanted.items())
    return duration(seconds / jax.process_count())


def _tell_backends(results: Results, wanted: str) -> None:
    used = sorted({name for result in results.values() for name in result.backends})
    if used:
        kept = wanted != "auto" and used != [wanted]
        why = " Runs found in the checkpoints were kept; another --out starts afresh." * kept
        print(f"Backend: {' and '.join(used)}.{why}", flush=True)


def _join_hosts(flags: argparse.Namespace) -> None:
    if flags.coordinator:
        index, total = flags.process
        # On loopback, listen there alone; JAX's default is every interface.
        is_local = flags.coordinator.startswith(("localhost:", "127."))
        bind = flags.coordinator if is_local else os.environ.get("JAX_COORDINATOR_BIND_ADDRESS")
        jax.distributed.initialize(
            flags.coordinator, total, index - 1, coordinator_bind_address=bind
        )
    elif flags.distributed:
        try:
            jax.distributed.initialize()
        except ValueError:
            raise jaxgt.JaxgtError(
                "--distributed found no cluster; pass --coordinator HOST:PORT --process I/N"
            ) from None
