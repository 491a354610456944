"""`gradus bench --json` for PyTorch, in its best CPU setting. race.py sets its environment."""

import argparse
import json
import resource
import statistics
import time

import torch
from torch.nn import functional

import models

WARM_UP_STEPS = 2
FEWEST_STEPS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    parser.add_argument("--input", default="3x32x32")
    parser.add_argument("--batch-size", type=int, default=128)
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--eval", action="store_true")
    args = parser.parse_args()

    torch.set_num_threads(args.threads)
    torch.set_flush_denormal(True)
    channels, height, width = map(int, args.input.split("x"))
    model = models.build(args.model, (channels, height, width)).train(not args.eval)
    images = torch.randn(args.batch_size, channels, height, width)
    labels = torch.randint(10, (args.batch_size,))
    if args.model != "mlp":
        model = model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        images = images.contiguous(memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), 0.1, 0.9, weight_decay=5e-4, fused=True)

    def timed_step() -> float:
        start = time.perf_counter()
        with (
            torch.inference_mode(args.eval),
            torch.autocast("cpu", torch.bfloat16, enabled=args.precision == "bf16"),
        ):
            loss = functional.cross_entropy(model(images), labels)
        if not args.eval:
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
        return time.perf_counter() - start

    for _ in range(WARM_UP_STEPS):
        timed_step()
    times: list[float] = []
    while len(times) < FEWEST_STEPS or sum(times) < args.seconds:
        times.append(timed_step())
    result = {
        "images_per_second": args.batch_size / statistics.median(times),
        "peak_memory_bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024,
        "version": torch.__version__,
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
