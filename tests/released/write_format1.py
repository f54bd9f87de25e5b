"""`python -m tests.released.write_format1` wrote the subfolders of `format1/` that it names.

It ran at fab1046 under Python 3.11. Never run it with later code: migrate, and add a folder.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import jax
import numpy as np

import jaxgt
from tests.released import cases, interface
from tests.released.cases import AGENTS, FOLDER, NEXT, SAVED_AT, params_of, play


def stream():
    problem, params = cases.PATTERNING, cases.PATTERNING.params(**cases.SHORT_TRIALS)
    state = problem.init(params, jax.random.key(0))
    _, signals = jax.lax.scan(lambda s, _: problem.step(params, s), state, length=SAVED_AT + NEXT)
    observations, cumulants = map(np.array, signals)
    # A gap across the save, so that the held values matter.
    observations[SAVED_AT - 2 : SAVED_AT + 2, 1:] = np.nan
    cumulants[SAVED_AT - 2 : SAVED_AT + 2] = np.nan
    both = observations, cumulants
    return [x[:SAVED_AT] for x in both], [x[SAVED_AT:] for x in both]


def write_states(before, after):
    for name, (agent, _) in AGENTS.items():
        params = params_of(name)
        state, _ = play(agent, params, agent.init(params, jax.random.key(1)), *before)
        jaxgt.save_state(FOLDER / "states" / f"{name}.npz", agent, params, state)
        yield f"states/{name}", play(agent, params, state, *after)[1]

    agent = AGENTS["v1"][0]
    lanes, _ = jaxgt.grid(params_of("v1"), step_size=[0.05, 0.2])
    batched = jax.vmap(lambda p, s, signals: play(agent, p, s, *signals), (0, 0, None))
    states = jax.vmap(agent.init)(lanes, jax.random.split(jax.random.key(2)))
    states, _ = batched(lanes, states, before)
    jaxgt.save_state(FOLDER / "states" / "batch.npz", agent, lanes, states)
    yield "states/batch", batched(lanes, states, after)[1]

    for name in ("v1", "thesis", "paced"):  # the release's own files
        agent = getattr(jaxgt.Agent, name)(3, 4, 2)
        yield name, agent.inspect(*jaxgt.load_state(FOLDER / f"{name}.npz", agent))._asdict()


def run_and_copy(study, folder, under_way):
    """Copies the checkpoint that a kill would have left after `BINS_DONE` bins."""
    replace = Path.replace

    def replace_and_copy(draft, path):
        replace(draft, path)
        with np.load(path) as archive:
            if np.max(archive.get("run.bins_done", 0)) == cases.BINS_DONE:
                under_way.mkdir(parents=True)
                shutil.copy(path, under_way)

    with mock.patch.object(Path, "replace", replace_and_copy):
        return study.run(folder, chunk_steps=cases.BIN_SIZE, checkpoint_seconds=0, progress=False)


def write_studies(after):
    for name, make in cases.FINISHED.items():
        result = run_and_copy(make(), FOLDER / "finished" / name, FOLDER / "under_way" / name)
        yield f"results/{name}", {array: result[array] for array in result.names}
        yield f"kept/{name}", cases.seen_in_kept_state(name, result, after)
        yield f"seconds/{name}", {"seconds": result.seconds}
        if name in ("v1", "probe"):
            result.save(FOLDER / "saved_results" / f"{name}.npz")

    cases.FINISHED["own"]().run_shard(1, 2, FOLDER / "one_shard", progress=False)
    for search, target in cases.PROGRAMS.items():
        folder = FOLDER / "programs"
        found = jaxgt.find_program(target, search, evaluations=500, folder=folder, progress=False)
        yield f"programs/{search}", found._asdict()


def write_forecaster():
    with np.load(FOLDER / "forecaster.npz") as archive:
        setup = json.loads(archive["header"].item())["setup"]
    sizes = {name: setup[name] for name in ("max_traces", "max_imprints")}
    log, path = cases.log(0, cases.LOG_ROWS), FOLDER / "states" / "forecaster.npz"
    jaxgt.predict(log, "level", horizon=3, missing=[-999], seed=4, **sizes).save(path)
    forecast = jaxgt.predict(cases.log(cases.LOG_ROWS, cases.LOG_ROWS + 2 * NEXT), resume=path)
    yield "forecast", {"level": forecast.predictions["level"].to_numpy()}


def main():
    with tempfile.TemporaryDirectory() as scratch:
        agent, path = jaxgt.LinearAgent(1), Path(scratch) / "state.npz"
        jaxgt.save_state(path, agent, agent.params(), agent.init(agent.params()))
        with np.load(path) as archive:
            version = json.loads(archive["header"].item())["format_version"]
    if version != 1 or sys.version_info[:2] != (3, 11) or (FOLDER / "states").exists():
        sys.exit("format1/ is written once, by the release, under Python 3.11")

    before, after = stream()
    parts = {"signals": dict(zip(("observations", "cumulants"), after, strict=True))}
    for written in (write_states(before, after), write_studies(after), write_forecaster()):
        parts |= dict(written)
    arrays = {f"{part}:{name}": x for part, own in parts.items() for name, x in own.items()}
    np.savez_compressed(FOLDER / "expected.npz", **arrays)
    interface.FILE.write_text(interface.as_text(interface.snapshot()))
    for lock in FOLDER.rglob("*.lock"):
        lock.unlink()


if __name__ == "__main__":
    jaxgt.configure_cpu(1)
    main()
