"""Gradus's models in PyTorch, with the same tensor names, so that weights pass both ways."""

import math
from collections import OrderedDict

import torch
from torch import nn
from torch.nn import functional

Shape = tuple[int, int, int]

WIDE_RESNETS = {18: [2, 2, 2, 2], 34: [3, 4, 6, 3], 50: [3, 4, 6, 3]}
DENSENETS = {121: (32, [6, 12, 24, 16]), 161: (48, [6, 12, 36, 24])}
VGG_DEPTHS = {11: [1, 1, 2, 2, 2], 13: [2, 2, 2, 2, 2], 16: [2, 2, 3, 3, 3], 19: [2, 2, 4, 4, 4]}


def named(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))


def conv(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)


def relu() -> nn.ReLU:
    return nn.ReLU(inplace=True)


def mlp(shape: Shape, classes: int) -> nn.Module:
    return named(
        flatten=nn.Flatten(),
        fc1=nn.Linear(shape[0] * shape[1] * shape[2], 512),
        relu1=relu(),
        fc2=nn.Linear(512, 256),
        relu2=relu(),
        fc3=nn.Linear(256, classes),
    )


def lenet(shape: Shape, classes: int) -> nn.Module:
    padding = 2 if min(shape[1:]) < 32 else 0
    height, width = (((side + 2 * padding - 4) // 2 - 4) // 2 for side in shape[1:])
    return named(
        conv1=nn.Conv2d(shape[0], 6, 5, padding=padding),
        pool1=nn.Sequential(relu(), nn.MaxPool2d(2)),
        conv2=nn.Conv2d(6, 16, 5),
        pool2=nn.Sequential(relu(), nn.MaxPool2d(2), nn.Flatten()),
        fc1=nn.Linear(16 * height * width, 120),
        relu1=relu(),
        fc2=nn.Linear(120, 84),
        relu2=relu(),
        fc3=nn.Linear(84, classes),
    )


class Block(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int, projects: bool) -> None:
        super().__init__()
        self.conv1, self.bn1 = conv(inputs, width, 3, stride), nn.BatchNorm2d(width)
        self.conv2, self.bn2 = conv(width, width, 3), nn.BatchNorm2d(width)
        self.padding = (width - inputs) // 2
        self.downsample: nn.Module | None = None
        if stride > 1 and projects:
            self.downsample = nn.Sequential(conv(inputs, width, 1, stride), nn.BatchNorm2d(width))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y: torch.Tensor = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
        if self.downsample is not None:
            x = self.downsample(x)
        elif self.padding:
            x = functional.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, self.padding, self.padding))
        return y.add_(x).relu_()


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = conv(inputs, width, 1), nn.BatchNorm2d(width)
        self.conv2, self.bn2 = conv(width, width, 3, stride), nn.BatchNorm2d(width)
        self.conv3, self.bn3 = conv(width, 4 * width, 1), nn.BatchNorm2d(4 * width)
        self.downsample = nn.Sequential()
        if inputs != 4 * width:
            self.downsample.extend([conv(inputs, 4 * width, 1, stride), nn.BatchNorm2d(4 * width)])

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y: torch.Tensor = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_())).relu_()
        y = self.bn3(self.conv3(y))
        return y.add_(self.downsample(x)).relu_()


def resnet(depth: int, shape: Shape, classes: int) -> nn.Module:
    wide = depth in WIDE_RESNETS
    large = wide and max(shape[1:]) > 64
    width = 64 if wide else 16
    model = named(
        conv1=conv(shape[0], width, 7, 2) if large else conv(shape[0], width, 3),
        bn1=nn.BatchNorm2d(width),
        relu=relu(),
        pool=nn.MaxPool2d(3, 2, 1) if large else nn.Identity(),
    )
    for stage, blocks in enumerate(WIDE_RESNETS.get(depth, [(depth - 2) // 6] * 3)):
        layer = nn.Sequential()
        for index in range(blocks):
            stride = 2 if stage > 0 and index == 0 else 1
            if depth == 50:
                layer.append(Bottleneck(width, 64 << stage, stride))
                width = 256 << stage
            else:
                layer.append(Block(width, width * stride, stride, wide))
                width *= stride
        model.add_module(f"layer{stage + 1}", layer)
    model.add_module("average", nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten()))
    model.add_module("fc", nn.Linear(width, classes))
    return model


class DenseLayer(nn.Module):
    def __init__(self, inputs: int, growth: int) -> None:
        super().__init__()
        self.norm1, self.conv1 = nn.BatchNorm2d(inputs), conv(inputs, 4 * growth, 1)
        self.norm2, self.conv2 = nn.BatchNorm2d(4 * growth), conv(4 * growth, growth, 3)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.cat([x, self.conv2(self.norm2(self.conv1(self.norm1(x).relu_())).relu_())], 1)


def densenet(depth: int, shape: Shape, classes: int) -> nn.Module:
    growth, blocks = DENSENETS[depth]
    large, width = max(shape[1:]) > 64, 2 * growth
    features = named(
        conv0=conv(shape[0], width, 7, 2) if large else conv(shape[0], width, 3),
        norm0=nn.BatchNorm2d(width),
        relu0=relu(),
        pool0=nn.MaxPool2d(3, 2, 1) if large else nn.Identity(),
    )
    for block, count in enumerate(blocks, 1):
        layers = {
            f"denselayer{i + 1}": DenseLayer(width + i * growth, growth) for i in range(count)
        }
        features.add_module(f"denseblock{block}", named(**layers))
        width += count * growth
        if block < len(blocks):
            norm, narrow = nn.BatchNorm2d(width), conv(width, width // 2, 1)
            transition = named(norm=norm, relu=relu(), conv=narrow, pool=nn.AvgPool2d(2))
            features.add_module(f"transition{block}", transition)
            width //= 2
    features.add_module("norm5", nn.BatchNorm2d(width))
    average = nn.Sequential(relu(), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    return named(features=features, average=average, classifier=nn.Linear(width, classes))


def vgg(depth: int, norm: bool, shape: Shape, classes: int) -> nn.Module:
    features = nn.Sequential()
    inputs, side = shape[0], min(shape[1:])
    for width, count in zip([64, 128, 256, 512, 512], VGG_DEPTHS[depth], strict=True):
        for _ in range(count):
            features.append(nn.Conv2d(inputs, width, 3, padding=1))
            features.extend([nn.BatchNorm2d(width), relu()] if norm else [relu()])
            inputs = width
        features.append(nn.MaxPool2d(2) if side >= 2 else nn.Identity())
        side //= 2

    large = max(shape[1:]) > 64
    head: nn.Module = nn.Linear(512, classes)
    if large:
        head = nn.Sequential(nn.Linear(512 * 49, 4096), relu(), nn.Dropout())
        head.extend([nn.Linear(4096, 4096), relu(), nn.Dropout(), nn.Linear(4096, classes)])
    elif not norm:
        head = nn.Sequential(nn.Dropout(), nn.Linear(512, 512), relu())
        head.extend([nn.Dropout(), nn.Linear(512, 512), relu(), nn.Linear(512, classes)])
    average = nn.Sequential(nn.AdaptiveAvgPool2d(7 if large else 1), nn.Flatten())
    return named(features=features, average=average, classifier=head)


class ScaleFreeNorm(nn.BatchNorm2d):
    def __init__(self, width: int) -> None:
        super().__init__(width, eps=1e-12, momentum=0.4)
        self.weight.requires_grad = False


class Damp(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x / math.sqrt(x.shape[1])


def airbench(shape: Shape, classes: int) -> nn.Module:
    inputs = 8 * shape[0]
    whiten = nn.Conv2d(shape[0], inputs, 2)
    whiten.weight.requires_grad = False
    layers = nn.Sequential(nn.GELU())
    for width in (64, 256, 256):
        block = named(
            conv1=conv(inputs, width, 3),
            pool=nn.MaxPool2d(2),
            norm1=ScaleFreeNorm(width),
            gelu1=nn.GELU(),
            conv2=conv(width, width, 3),
            norm2=ScaleFreeNorm(width),
            gelu2=nn.GELU(),
        )
        layers.append(block)
        inputs = width
    height, width = ((side - 1) // 8 for side in shape[1:])
    side = min(height, width)
    layers.extend([nn.MaxPool2d(side), nn.Flatten(), Damp()])
    head = nn.Linear(inputs * (height // side) * (width // side), classes, bias=False)
    return named(whiten=whiten, layers=layers, head=head)


def build(name: str, shape: Shape, classes: int = 10) -> nn.Module:
    if name.startswith("resnet"):
        return resnet(int(name.removeprefix("resnet")), shape, classes)
    if name.startswith("densenet"):
        return densenet(int(name.removeprefix("densenet")), shape, classes)
    if name.startswith("vgg"):
        return vgg(int(name[3:5]), name.endswith("-bn"), shape, classes)
    return {"mlp": mlp, "lenet": lenet, "airbench": airbench}[name](shape, classes)
