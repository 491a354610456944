"""Times each element-wise rule's update of resnet18's parameters, against the fastest of its forms
for PyTorch, in alternating pairs. Prints a Markdown table."""

import argparse
import os
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import prodigyopt
import pytorch_optimizer
import schedulefree
import torch
from torch import Tensor

import models
from race import BEST_MALLOC, HERE, run

Step = Callable[[], object]
Form = Callable[[list[Tensor]], Step]


def of_class(optimizer: Callable[..., Any], **options: object) -> Form:
    def start(params: list[Tensor]) -> Step:
        made = optimizer(params, weight_decay=5e-4, **options)
        if isinstance(made, schedulefree.AdamWScheduleFree):
            made.train()
        step: Step = made.step
        return step

    return start


def filtered(p: Tensor, m: Tensor, s: Tensor) -> tuple[Tensor, Tensor]:
    """SGDF's gradient and estimate. Late in a run, as here, both corrections are 1."""
    assert p.grad is not None
    g = p.grad.add(p, alpha=5e-4)
    residual = g - m.lerp_(g, 0.1)
    square = residual * residual
    s_hat = s.lerp_(square, 0.001) * (0.1 / 1.9)
    return g, m.addcmul(s_hat.div_(square.add_(s_hat).add_(1e-8)).sqrt_(), residual)


def sgdf(p: Tensor, m: Tensor, s: Tensor, _: Tensor) -> None:
    p.sub_(filtered(p, m, s)[1], alpha=0.5)


def sgdf_sign(p: Tensor, m: Tensor, s: Tensor, _: Tensor) -> None:
    p.sub_(filtered(p, m, s)[1].sign_(), alpha=0.001)


def filter_adam(p: Tensor, m: Tensor, s: Tensor, v: Tensor) -> None:
    g, g_hat = filtered(p, m, s)
    p.addcdiv_(g_hat, v.lerp_(g.mul_(g), 0.001).sqrt().add_(1e-8), value=-0.001)


def of_tensors(rule: Callable[..., None]) -> Form:
    def start(params: list[Tensor]) -> Step:
        rows = [(p, *(torch.zeros_like(p) for _ in range(3))) for p in params]
        return lambda: [rule(*row) for row in rows]  # type: ignore[func-returns-value]

    return start


def optema_v(params: list[Tensor]) -> Step:
    ms, vs = ([torch.zeros_like(p) for p in params] for _ in range(2))
    sums = {"t": 0.0, "S": 0.0, "M": 0.0}

    def step() -> None:
        gs = torch._foreach_add([p.grad for p in params if p.grad is not None], params, alpha=5e-4)
        torch._foreach_lerp_(ms, gs, 0.1)
        sums["t"] += 1
        sums["S"] += float(torch.stack(torch._foreach_norm(gs)).square().sum())
        sums["M"] += float(torch.stack(torch._foreach_norm(ms)).square().sum())
        rho = ((1 + sums["S"] / sums["t"]) / (1 + sums["S"])) ** 0.5
        for p, g, m, v in zip(params, gs, ms, vs, strict=True):
            root = v.lerp_(g.mul_(g), rho).sqrt().add_(0.003)
            p.addcdiv_(m, root, value=-0.03 / (1 + sums["M"]) ** 0.5)

    return step


def built_in(optimizer: Callable[..., Any], *modes: str, **options: object) -> dict[str, Form]:
    forms = {mode: of_class(optimizer, **options, **{mode: True}) for mode in modes}
    return forms | {"loop": of_class(optimizer, **options, foreach=False)}


def packaged(optimizer: Callable[..., Any], **options: object) -> dict[str, Form]:
    return {optimizer.__module__.split(".")[0]: of_class(optimizer, **options)}


FORMS: dict[str, dict[str, Form]] = {
    "sgd": built_in(torch.optim.SGD, "fused", "foreach", momentum=0.9),
    "adam": built_in(torch.optim.Adam, "fused", "foreach"),
    "adamw": built_in(torch.optim.AdamW, "fused", "foreach"),
    "radam": built_in(torch.optim.RAdam, "foreach"),
    "sgdf": {"tensor operations": of_tensors(sgdf)},
    "sgdf-sign": {"tensor operations": of_tensors(sgdf_sign)},
    "filter-adam": {"tensor operations": of_tensors(filter_adam)},
    "optema-v": {"tensor operations": optema_v},
    "padam": packaged(pytorch_optimizer.PAdam),
    "adabelief": packaged(pytorch_optimizer.AdaBelief),
    "adabound": packaged(pytorch_optimizer.AdaBound),
    "yogi": packaged(pytorch_optimizer.Yogi),
    "msvag": packaged(pytorch_optimizer.MSVAG),
    "signum": packaged(pytorch_optimizer.SignSGD),
    "lion": packaged(pytorch_optimizer.Lion),
    "schedule-free": packaged(schedulefree.AdamWScheduleFree),
    "prodigy": packaged(prodigyopt.Prodigy, growth_rate=1),  # a fixed gradient would blow d up
}


def started(form: Form) -> Step:
    params: list[Tensor] = [p.detach() for p in models.build("resnet18", (3, 32, 32)).parameters()]
    for p in params:
        p.grad = 0.01 * torch.randn_like(p)
    step = form(params)
    for _ in range(8):  # RAdam's first steps are of another kind
        step()
    return step


def median_seconds(step: Step) -> float:
    times = []
    for _ in range(9):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def race(name: str, args: argparse.Namespace) -> None:
    steps = {label: started(form) for label, form in FORMS[name].items()}
    label = min(steps, key=lambda label: median_seconds(steps[label]))
    flags = ["--model", "resnet18", "--batch-size", "2", "--threads", str(args.threads)]
    bench = partial(
        run,
        [args.gradus, "bench", "--json", "--update", "--steps", "20", *flags, "--optimizer", name],
    )
    pairs = [(bench({})["step_seconds"], median_seconds(steps[label])) for _ in range(args.pairs)]
    ours, theirs = (1e3 * statistics.median(side) for side in zip(*pairs, strict=True))
    ratio = statistics.median(b / a for a, b in pairs)
    print(f"| `{name}` | {ours:.1f} | {theirs:.1f} | {label} | **{ratio:.2f}** |", flush=True)


def main() -> None:
    if any(os.environ.get(key) != value for key, value in BEST_MALLOC.items()):
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | BEST_MALLOC)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="OPTIMIZER", default=list(FORMS))
    parser.add_argument("--gradus", default=str(HERE.parent / "build" / "gradus"))
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--pairs", type=int, default=5)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    torch.set_flush_denormal(True)
    print("| Rule | Gradus, ms | PyTorch, ms | Its form | Ratio |\n" + "| --- " * 5 + "|")
    for name in args.names:
        race(name, args)


if __name__ == "__main__":
    main()
