"""Races Gradus against PyTorch in interleaved pairs, and prints a Markdown table of the medians."""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
HEADLINE = [
    "mlp/1x28x28/128",
    "resnet20/3x32x32/128",
    "vgg11-bn/3x32x32/128",
    "resnet18/3x32x32/128",
]

# Keeps freed memory in PyTorch's process, on huge pages.
BEST_MALLOC = {
    "MALLOC_TRIM_THRESHOLD_": "8000000000",
    "MALLOC_MMAP_MAX_": "0",
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}
AVX2_ONLY = {
    "GRADUS_ISA": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def draw_cases(count: int, seed: int) -> list[str]:
    """Shapes that nobody tuned for, each small enough to take seconds a step."""
    dice = random.Random(seed)
    names = [
        "lenet",
        "resnet8",
        "resnet32",
        "resnet56",
        "resnet18",
        "resnet34",
        "vgg13-bn",
        "vgg16",
    ]
    cases: list[str] = []
    while len(cases) < count:
        name = names[len(cases) % len(names)]
        height = dice.randint(20, dice.choice([64, 64, 224]))
        width = dice.choice([height, dice.randint(20, height)])
        batch = round(2 ** dice.uniform(3, 10))
        if batch * height * width <= (1 << 20 if name in names[:2] else 1 << 18):
            cases.append(f"{name}/{dice.choice([1, 3])}x{height}x{width}/{batch}")
    return cases


def run(command: list[str], environment: dict[str, str]) -> dict[str, Any]:
    done = subprocess.run(command, env=os.environ | environment, check=True, stdout=subprocess.PIPE)
    result: dict[str, Any] = json.loads(done.stdout)
    return result


def race(case: str, precision: str, args: argparse.Namespace) -> None:
    model, shape, batch = case.split("/")
    flags = ["--model", model, "--input", shape, "--batch-size", batch, "--precision", precision]
    flags += ["--threads", str(args.threads), "--seconds", str(args.seconds)]
    flags += ["--eval"] if args.eval else []
    both = AVX2_ONLY if args.avx2 else {}
    ours, theirs = [], []
    for _ in range(args.pairs):
        ours.append(run([args.gradus, "bench", "--json", *flags], both))
        theirs.append(
            run([sys.executable, str(HERE / "torch_bench.py"), *flags], both | BEST_MALLOC)
        )

    rates = [[result["images_per_second"] for result in side] for side in (ours, theirs)]
    ratios = [a / b for a, b in zip(*rates, strict=True)]
    megabytes = [
        max(result["peak_memory_bytes"] for result in side) / 1e6 for side in (ours, theirs)
    ]
    cells = [model, shape, batch, ours[0]["precision"]]
    cells += [f"{statistics.median(side):,.{0 if side[0] > 100 else 1}f}" for side in rates]
    cells += [f"**{statistics.median(ratios):.2f}**", f"{min(ratios):.2f}-{max(ratios):.2f}"]
    cells += [f"{side:,.0f}" for side in megabytes]
    print("| " + " | ".join(cells) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="MODEL/CxHxW/BATCH")
    parser.add_argument("--gradus", default=str(HERE.parent / "build" / "gradus"))
    parser.add_argument("--precision", default="fp32", help="fp32, bf16 or fp32,bf16")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--pairs", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=2, help="for each side of a pair")
    parser.add_argument("--eval", action="store_true", help="time evaluation instead of training")
    parser.add_argument("--avx2", action="store_true", help="force AVX2 on both sides")
    parser.add_argument("--draw", type=int, default=0, metavar="N", help="race N random shapes")
    parser.add_argument("--seed", type=int, default=0, help="for --draw")
    args = parser.parse_args()

    columns = ["Model", "Input", "Batch", "Precision", "Gradus, images/s", "PyTorch, images/s"]
    columns += ["Ratio", "Range", "Gradus, MB", "PyTorch, MB"]
    print("| " + " | ".join(columns) + " |\n" + "| --- " * len(columns) + "|", flush=True)
    for precision in args.precision.split(","):
        for case in args.cases + draw_cases(args.draw, args.seed) or HEADLINE:
            race(case, precision, args)


if __name__ == "__main__":
    main()
