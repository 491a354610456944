"""Races `gradus bench --device cuda` against PyTorch in turns, and prints a table of the medians.

PyTorch gets its best setting at each precision: tuned cuDNN, a fused optimizer, and the faster
memory format. It never reads its loss back. The compiled step is one CUDA graph, update included.
"tf32" sets Gradus's fp32 against PyTorch's default, whose convolutions keep 11 bits.
"""

import argparse
import statistics
import time
from collections.abc import Callable

import torch
from torch.nn import functional

import models
import race

Step = Callable[[], None]
STEPS_PER_READING = 20


def make_step(case: str, precision: str, layout: torch.memory_format, compiled: bool) -> Step:
    name, shape, batch = case.split("/")
    channels, height, width = map(int, shape.split("x"))
    model = models.build(name, (channels, height, width)).cuda()
    model = model.to(memory_format=layout)  # type: ignore[call-overload]
    images = torch.randn(int(batch), channels, height, width).cuda().to(memory_format=layout)
    labels = torch.randint(10, (int(batch),)).cuda()
    optimizer = torch.optim.SGD(model.parameters(), 0.1, 0.9, weight_decay=5e-4, fused=True)

    def forward() -> torch.Tensor:
        with torch.autocast("cuda", torch.bfloat16, enabled=precision == "bf16"):
            return functional.cross_entropy(model(images), labels)

    torch.compiler.reset()
    loss = torch.compile(forward, dynamic=False) if compiled else forward

    def step() -> None:
        optimizer.zero_grad()
        torch.autograd.backward(loss())
        optimizer.step()

    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    if not compiled:
        return step
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()

    def replay(_owner_of_the_tensors: Step = step) -> None:
        graph.replay()

    return replay


def milliseconds(step: Step, seconds: float) -> float:
    readings: list[float] = []
    while sum(readings) < seconds:
        start = time.perf_counter()
        for _ in range(STEPS_PER_READING):
            step()
        torch.cuda.synchronize()
        readings.append(time.perf_counter() - start)
    return 1e3 * statistics.median(readings) / STEPS_PER_READING


def run_case(case: str, precision: str, args: argparse.Namespace) -> None:
    model, shape, batch = case.split("/")
    command = [args.gradus, "bench", "--json", "--device", "cuda", "--model", model]
    command += ["--input", shape, "--batch-size", batch, "--seconds", str(args.seconds)]
    command += ["--precision", precision.replace("tf32", "fp32")]
    torch.backends.cudnn.allow_tf32 = precision == "tf32"
    # cuDNN's kernels for tensor cores are all channels-last.
    layouts = [torch.channels_last] + [torch.contiguous_format] * (precision == "fp32")
    rivals = []
    for compiled in (False, True):
        steps = [make_step(case, precision, layout, compiled) for layout in layouts]
        rivals.append(min(steps, key=lambda step: milliseconds(step, 0.2)))
    rounds = [
        [1e3 * race.run(command, {})["step_seconds"]]
        + [milliseconds(step, args.seconds) for step in rivals]
        for _ in range(args.rounds)
    ]
    cells = [model, shape, batch, precision]
    cells += [f"{statistics.median(side):.2f}" for side in zip(*rounds, strict=True)]
    for rival in (1, 2):
        ratios = [times[rival] / times[0] for times in rounds]
        cells += [f"**{statistics.median(ratios):.2f}** ({min(ratios):.2f}-{max(ratios):.2f})"]
    print("| " + " | ".join(cells) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    cases = ["resnet20/3x32x32/128", "resnet18/3x32x32/128"]
    parser.add_argument("cases", nargs="*", metavar="MODEL/CxHxW/BATCH", default=cases)
    parser.add_argument("--gradus", default=str(race.HERE.parent / "build" / "gradus"))
    parser.add_argument("--precision", default="bf16,fp32,tf32", help="some of these")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.5, help="for each side of a round")
    args = parser.parse_args()

    torch.backends.cudnn.benchmark = True
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    columns = ["Model", "Input", "Batch", "Precision", "Gradus, ms", "Eager, ms", "Compiled, ms"]
    columns += ["Ratio to eager", "Ratio to compiled"]
    print("| " + " | ".join(columns) + " |\n" + "| --- " * len(columns) + "|", flush=True)
    for precision in args.precision.split(","):
        for case in args.cases:
            run_case(case, precision, args)


if __name__ == "__main__":
    main()
