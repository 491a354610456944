"""Runs the weights that residual.c saves, in PyTorch: python load_weights.py WEIGHTS FOLDER

The folder holds MNIST, or other IDX files. This needs torch, numpy and safetensors.
"""

import gzip
import json
import sys
from collections import OrderedDict
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor, nn


def conv_norm(channels: int, width: int) -> nn.Module:
    conv = nn.Conv2d(channels, width, 3, padding=1, bias=False)
    return nn.Sequential(OrderedDict(conv=conv, norm=nn.BatchNorm2d(width)))


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = conv_norm(width, width)
        self.second = conv_norm(width, width)

    def forward(self, x: Tensor) -> Tensor:
        x = torch.max_pool2d(x, 2)
        return torch.relu(x + self.second(self.first(x).relu()))


class Network(nn.Module):
    """Its attributes spell the names that residual.c gives its layers."""

    def __init__(self, classes: int, width: int = 32) -> None:
        super().__init__()
        self.stem = conv_norm(1, width)
        self.blocks = nn.Sequential(*(Block(width) for _ in range(3)))
        self.head = nn.Linear(width, classes)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.blocks(self.stem(x).relu()).mean((2, 3)))


def read_idx(path: Path, header_bytes: int) -> Tensor:
    content = gzip.decompress(path.read_bytes())
    return torch.frombuffer(bytearray(content), dtype=torch.uint8, offset=header_bytes)


def main(weights: str, folder: Path) -> None:
    with safe_open(weights, "pt") as file:
        notes = file.metadata()
    network = Network(len(json.loads(notes["classes"])))
    network.load_state_dict(load_file(weights))
    network.eval()

    shape = [int(size) for size in notes["input"].split("x")]
    pixels = read_idx(folder / "t10k-images-idx3-ubyte.gz", 16).view(-1, *shape)
    labels = read_idx(folder / "t10k-labels-idx1-ubyte.gz", 8)
    images = (pixels / 255 - float(notes["mean"])) / float(notes["std"])
    with torch.no_grad():
        guesses = torch.cat([network(batch).argmax(1) for batch in images.split(500)])
    print(f"test accuracy {100 * (guesses == labels).double().mean():.2f}%")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
