"""Writes tests/data/more-optimizer-steps.json: the problem of optimizer-steps.json, in float64,
under the rules that it lacks."""

import json
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import prodigyopt
import pytorch_optimizer
import schedulefree
import torch
from torch import Tensor

DATA = Path(__file__).resolve().parent.parent / "tests" / "data"
PROBLEM = json.loads((DATA / "optimizer-steps.json").read_text())
Step = Callable[[int, Callable[[], None]], None]  # takes t, and a way to fill the gradient
Rule = Callable[[Tensor], Step]


def packaged(make: Callable[[list[Tensor]], Any], clip: float | None = None) -> Rule:
    def start(p: Tensor) -> Step:
        optimizer = make([p])

        def step(_: int, differentiate: Callable[[], None]) -> None:
            averages = isinstance(optimizer, schedulefree.AdamWScheduleFree)
            if averages:
                optimizer.train()
            differentiate()
            if clip:
                torch.nn.utils.clip_grad_norm_([p], clip)
            optimizer.step(differentiate if isinstance(optimizer, pytorch_optimizer.SAM) else None)
            if averages:
                optimizer.eval()

        return step

    return start


def msvag(p: Tensor) -> Step:
    m, v, b = torch.zeros_like(p), torch.zeros_like(p), 0.9

    def step(t: int, differentiate: Callable[[], None]) -> None:
        differentiate()
        g = 0.01 * p.data + p.grad
        mean, square = m.lerp_(g, 1 - b) / (1 - b**t), v.lerp_(g * g, 1 - b) / (1 - b**t)
        r = min((1 - b) * (1 + b**t) / ((1 + b) * (1 - b**t)), 0.9999)
        s = (square - mean**2) / (1 - r)
        p.data -= 0.1 * mean * (mean**2 / (mean**2 + r * s)).nan_to_num().clamp(0, 1)

    return step


def filter_adam(p: Tensor) -> Step:
    m, s, v = (torch.zeros_like(p) for _ in range(3))
    b1, b2, eps = 0.9, 0.999, 1e-8

    def step(t: int, differentiate: Callable[[], None]) -> None:
        differentiate()
        g, c2 = 0.01 * p.data + p.grad, 1 - b2**t
        m_hat = m.lerp_(g, 1 - b1) / (1 - b1**t)
        s_hat = (1 - b1) * (1 - b1 ** (2 * t)) * s.lerp_((g - m) ** 2, 1 - b2) / ((1 + b1) * c2)
        g_hat = m_hat + (s_hat / (s_hat + (g - m_hat) ** 2 + eps)) ** 0.5 * (g - m_hat)
        p.data -= 0.001 * g_hat / ((v.lerp_(g * g, 1 - b2) / c2).sqrt() + eps)

    return step


def follow(optimizer: str, package: str | None, rule: Rule, curvature: float = 0) -> dict[str, Any]:
    p = torch.tensor(PROBLEM["start"], dtype=torch.float64, requires_grad=True)
    step, after = rule(p), {}
    for t, fixed in enumerate(torch.tensor(PROBLEM["gradients"], dtype=torch.float64), 1):

        def differentiate(fixed: Tensor = fixed) -> None:
            p.grad = fixed + curvature * p.data

        step(t, differentiate)
        if t in (1, 2, 10, 30):
            after[str(t)] = [float(f"{x:.12g}") for x in p.tolist()]
    source = f"{package} {version(package)}" if package else "a transcription of the rule"
    return {"optimizer": optimizer, "computed_by": source, "curvature": curvature, "after": after}


def main() -> None:
    sam, sgd = pytorch_optimizer.SAM, torch.optim.SGD
    cases = [
        follow("msvag:lr=0.1,weight-decay=0.01", None, msvag),
        follow("filter-adam:lr=0.001,weight-decay=0.01", None, filter_adam),
        follow(
            "signum:lr=0.001,weight-decay=0",
            "pytorch_optimizer",
            packaged(lambda p: pytorch_optimizer.SignSGD(p, 0.001, momentum=0.9)),
        ),
        follow(
            "sam:weight-decay=0.01",
            "pytorch_optimizer",
            packaged(lambda p: sam(p, sgd, rho=0.05, lr=0.1, momentum=0.9, weight_decay=0.01)),
            curvature=0.5,
        ),
        follow(
            "adamw:sam=0.5",
            "pytorch_optimizer",
            packaged(lambda p: sam(p, torch.optim.AdamW, rho=0.5)),
            curvature=0.5,
        ),
        follow(
            "schedule-free:weight-decay=0.1",
            "schedulefree",
            packaged(lambda p: schedulefree.AdamWScheduleFree(p, weight_decay=0.1)),
            curvature=0.5,
        ),
        # The package scales eps by the new d, and the paper by the old, so eps is left out.
        follow(
            "prodigy:eps=1e-20,d0=1e-4,weight-decay=0.1",
            "prodigyopt",
            packaged(lambda p: prodigyopt.Prodigy(p, eps=1e-20, d0=1e-4, weight_decay=0.1)),
            curvature=0.5,
        ),
        follow(
            "sgd:clip=2,weight-decay=0.01",
            "torch",
            packaged(lambda p: sgd(p, 0.1, 0.9, weight_decay=0.01), clip=2),
            curvature=2,
        ),
    ]
    about = (
        "From bench/reference_steps.py. The gradient is that of optimizer-steps.json, plus "
        "curvature times the parameter. The values are those at which a model would be evaluated."
    )
    rows = ",\n".join(json.dumps(case) for case in cases)
    text = f'{{"about": {json.dumps(about)}, "cases": [\n{rows}]}}\n'
    (DATA / "more-optimizer-steps.json").write_text(text)


if __name__ == "__main__":
    main()
