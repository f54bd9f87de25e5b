"""`python -m sweeps.programs` with a target of the user's own."""

import argparse
import dataclasses
import sys

import jaxgt
from jaxgt.automl.programs.finding import BUDGETS
from jaxgt.automl.programs.goals import Print, Target, goal_of
from jaxgt.automl.programs.syntax import unescaped
from jaxgt.cli.cache import use_compilation_cache
from sweeps._common.command import Parser

_OPTIONS = "search", "description", "layers", "patience", "seed", "program"
_OF_THE_STUDY = "full", "seeds", "width", "backend", "shard", "distributed", "coordinator"
_SHOWN_BYTES = 200


def add_flags(parser: Parser) -> None:
    about = r"Find one program, in place of the study. In a text, \xNN is any byte."
    group = parser.add_argument_group("your own target", about)
    either, add = group.add_mutually_exclusive_group().add_argument, group.add_argument
    either("--text", help="what it must print first")
    either("--example", nargs=2, action="append", metavar=("IN", "OUT"), help="tapes; may repeat")
    add("--search", choices=BUDGETS, help="default: genetic for a text, layered for examples")
    add("--seed", type=int, metavar="N", help="of the genetic search (default: 0)")
    add("--description", metavar="TEXT", help="the layered search's bottom generator")
    add("--layers", type=int, metavar="N", help="of the layered search (default: 2)")
    add("--patience", type=int, metavar="N", help="a lower layer's evaluations (default: 20000)")
    dialect = "it is in the reflective dialect with --search layered"
    add("--program", metavar="TEXT", help=f"check this one; {dialect}")


def target_of(parser: Parser, flags: argparse.Namespace) -> Target | None:
    """Returns the target that the flags give, or None if they ask for the study."""
    if flags.text is not None or flags.example:
        for name in (name for name in _OF_THE_STUDY if getattr(flags, name)):
            hint = ", and pass --seed for another search" * (name == "seeds")
            parser.error(f"--{name} is for the study; leave it out with a target{hint}")
    if flags.text is not None:
        return unescaped(flags.text, "--text")
    if flags.example:
        return [
            (unescaped(given, f"example {n}'s input"), unescaped(answer, f"example {n}'s output"))
            for n, (given, answer) in enumerate(flags.example, 1)
        ]
    for name in (name for name in _OPTIONS if getattr(flags, name) is not None):
        parser.error(f"--{name} needs a target; pass --text or --example")
    return None


def find_and_check(target: Target, flags: argparse.Namespace) -> None:
    """Finds a program, or takes the user's, and exits with an error unless it meets the target."""
    goal = goal_of(target)
    options = {name: value for name in _OPTIONS if (value := getattr(flags, name)) is not None}
    search = options.setdefault("search", "genetic" if isinstance(goal, Print) else "layered")
    if flags.program is not None and options.keys() - {"program", "search"}:
        sys.exit("error: --program is only checked; leave out the flags of a search")
    if flags.program is not None and flags.search is None:
        search = "genetic"  # plain Brainf*ck, unless the layered search's dialect is asked for
    machine, program = goal.machine(reflective=search == "layered"), flags.program
    if program is None:
        jaxgt.configure_cpu()
        use_compilation_cache()
        dialect = ", in the reflective dialect" * machine.reflective
        folder = flags.out / "programs.checkpoints" / "own"
        found = jaxgt.find_program(target, evaluations=flags.trials, folder=folder, **options)
        start = "Found in" if found.solved else "The nearest in"
        print(f"{start} {found.evaluations:,} evaluations{dialect}:\n{found.program}")
        program = found.program
    machine.encode(program)
    if isinstance(goal, Print):
        run = dataclasses.replace(machine, max_output=_SHOWN_BYTES).interpret(program)
        print(f"It prints {run.output!r}, and {'halts' if run.halted else 'goes on'}.")
    else:
        for given in (bytes(given) for given, _ in goal.pairs):
            run = machine.interpret(program, given)
            tape = run.tape.rstrip(b"\0")
            fault = "runs out of steps" if run.steps == machine.max_steps else "leaves the tape"
            print(f"{given!r} becomes {tape!r}" + ("." if run.halted else f", but it {fault}."))
    if not goal.is_met(machine, program):
        remedy = "" if flags.program is not None else "; try more --evaluations or another --search"
        sys.exit(f"error: the program misses the target{remedy}")
    print("An independent interpreter confirms it.")
