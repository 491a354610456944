"""Times two ways to do the same work, in alternating pairs. It needs no PyTorch.

api: training through the shared library, over the command line.
ranks: a comparison on two MPI ranks, over one process on one thread.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial

from race import HERE, run

BUILD = HERE.parent / "build"
GRADUS = str(BUILD / "gradus")
TRAININGS = [
    ("mnist", "mlp", "none", 1400),
    ("mnist", "lenet", "none", 600),
    ("cifar10", "resnet20", "crop,flip", 50),
]
GRID = "--data mnist --model lenet --optimizer sgd,adam,sgdf,optema-v --seeds 2 --epochs 2"


def report(name: str, first: Callable[[], float], second: Callable[[], float], pairs: int) -> None:
    ratios = [first() / second() for _ in range(pairs)]
    print(f"{name}: {statistics.median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})")


def library_rate(data: str, model: str, augment: str, steps: int) -> float:
    command = [str(BUILD / "bench_api"), data, model, augment, str(steps)]
    return float(run(command, {})["images_per_second"])


def command_rate(data: str, model: str, augment: str, steps: int) -> float:
    flags = f"train --data {data} --model {model} --augment {augment} --steps {steps} --json"
    with tempfile.TemporaryDirectory() as folder:
        return float(run([GRADUS, *flags.split(), "--out", folder], {})["images_per_second"])


def grid_rate(launcher: str) -> float:
    """Of the whole command, with its start-up and report."""
    with tempfile.TemporaryDirectory() as folder:
        flags = ["compare", *GRID.split(), "--threads", "1", "--json", "--out", folder]
        start = time.perf_counter()
        run([*launcher.split(), GRADUS, *flags], {})
        return 1 / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["api", "ranks"])
    parser.add_argument("--pairs", type=int, default=3)
    args = parser.parse_args()
    if args.what == "ranks":
        report("two ranks", partial(grid_rate, "mpirun -n 2"), partial(grid_rate, ""), args.pairs)
        return
    subprocess.run(["cmake", "--build", BUILD, "--target", "bench_api"], check=True)
    for case in TRAININGS:
        report(case[1], partial(library_rate, *case), partial(command_rate, *case), args.pairs)


if __name__ == "__main__":
    main()
