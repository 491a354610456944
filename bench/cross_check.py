"""Trains Gradus and PyTorch for three steps from the same weights and batches, and compares them.

PyTorch runs in float64 as the reference, and in float32 to show what rounding alone does.
"""

import argparse
import csv
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch.nn import functional

import models

STEPS, BATCH, DECAY = 3, 128, 5e-4
MEAN, STD = 0.5, 0.25
# The errors allowed in the losses, the weights' change and the running statistics' change. In deep
# networks a few ReLUs flip, which moves the weights' change even in correct float32 code.
LIMITS = {"mlp": (1e-6, 2e-6, 0.0), "lenet": (1e-6, 2e-5, 0.0)}
DEEP_LIMITS = (1e-4, 1e-2, 1e-4)

State = dict[str, torch.Tensor]


def rate(name: str) -> float:
    """High enough that the change outweighs the weights' rounding, and low enough to be stable."""
    return 0.1 if name in LIMITS else 0.001


def write_batch(folder: Path, grey: bool) -> tuple[torch.Tensor, torch.Tensor]:
    """A dataset of one batch, so that each epoch's row is one step. Each class has a pattern."""
    labels = (torch.arange(BATCH) % 10).to(torch.uint8)
    patterns, noise = torch.rand(2, BATCH, 1 if grey else 3, 8, 8)
    coarse = 0.7 * patterns[labels.long()] + 0.3 * noise
    smooth = functional.interpolate(coarse, 28 if grey else 32, mode="bilinear")
    images = (220 * smooth + 35 * torch.rand_like(smooth)).to(torch.uint8)
    if grey:
        for part in ("train", "t10k"):
            header = struct.pack(">4I", 2051, BATCH, 28, 28)
            (folder / f"{part}-images-idx3-ubyte").write_bytes(header + images.numpy().tobytes())
            header = struct.pack(">2I", 2049, BATCH)
            (folder / f"{part}-labels-idx1-ubyte").write_bytes(header + labels.numpy().tobytes())
    else:
        records = torch.cat([labels[:, None], labels[:, None], images.flatten(1)], 1)
        for part in ("train", "test"):
            (folder / f"{part}.bin").write_bytes(records.numpy().tobytes())
    return (images.double() / 255 - MEAN) / STD, labels.long()


def train_gradus(program: str, name: str, folder: Path) -> tuple[list[float], State]:
    flags = f"--model {name} --epochs {STEPS} --lr {rate(name)} --weight-decay {DECAY}"
    flags += f" --schedule constant --augment none --mean {MEAN} --std {STD}"
    flags += " --data . --init start.safetensors --out run"
    subprocess.run([program, "train", *flags.split()], cwd=folder, check=True, capture_output=True)
    with (folder / "run" / "metrics.csv").open() as file:
        rows = list(csv.DictReader(file))
    losses = [float(row["train_loss"]) for row in rows] + [float(rows[-1]["test_loss"])]
    return losses, load_file(folder / "run" / "model.safetensors")


def train_torch(
    model: torch.nn.Module, lr: float, start: State, images: torch.Tensor, labels: torch.Tensor
) -> tuple[list[float], State]:
    model.to(images.dtype).train().load_state_dict(start)
    optimizer = torch.optim.SGD(model.parameters(), lr, 0.9, weight_decay=DECAY)
    losses = []
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss = functional.cross_entropy(model(images), labels)
        torch.autograd.backward(loss)
        optimizer.step()
        losses.append(loss.item())
    losses.append(functional.cross_entropy(model.eval()(images), labels).item())
    return losses, {name: tensor.clone() for name, tensor in model.state_dict().items()}


def change_error(state: State, reference: State, start: State, running: bool) -> float:
    names = [name for name in start if ("running" in name or "tracked" in name) == running]
    miss = sum(float((state[n].double() - reference[n]).square().sum()) for n in names)
    change = sum(
        float((reference[n].double() - start[n]).square().sum())
        for n in names
        if "tracked" not in n
    )
    return float((miss / change) ** 0.5) if names else 0.0


def check(program: str, name: str, folder: Path) -> bool:
    torch.manual_seed(0)
    grey = name in LIMITS
    images, labels = write_batch(folder, grey)
    model = models.build(name, (1, 28, 28) if grey else (3, 32, 32), 10 if grey else 100)
    start = {key: tensor.clone() for key, tensor in model.state_dict().items()}
    save_file(start, folder / "start.safetensors")

    ours = train_gradus(program, name, folder)
    model.load_state_dict(ours[1])  # refuses any other names or shapes
    theirs = train_torch(model, rate(name), start, images.float(), labels)
    true_losses, reference = train_torch(model, rate(name), start, images, labels)
    errors = [
        (
            max(abs(a / b - 1) for a, b in zip(losses, true_losses, strict=True)),
            change_error(state, reference, start, running=False),
            change_error(state, reference, start, running=True),
        )
        for losses, state in (ours, theirs)
    ]
    agrees = all(a <= b for a, b in zip(errors[0], LIMITS.get(name, DEEP_LIMITS), strict=True))
    cells = [f"{a:.1e} ({b:.1e})" for a, b in zip(*errors, strict=True)]
    print("| " + " | ".join([name, *cells, "yes" if agrees else "NO"]) + " |", flush=True)
    return agrees


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "models",
        nargs="*",
        default=["mlp", "lenet", "resnet20", "vgg11-bn", "resnet18", "airbench"],
    )
    parser.add_argument("--gradus", type=Path, default=Path(__file__).parent / "../build/gradus")
    args = parser.parse_args()
    print("Relative errors against float64: Gradus (PyTorch in float32)\n")
    print(
        "| Model | Losses | Weights' change | Statistics' change | Agrees |\n" + "| --- " * 5 + "|"
    )
    results = []
    for name in args.models:
        with tempfile.TemporaryDirectory() as folder:
            results.append(check(str(args.gradus.resolve()), name, Path(folder)))
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
