"""Convolutional networks for small images. Each ends in a linear layer on pooled features."""

from torch import Tensor, nn


def convnet(channels: int, n_outputs: int, width: int) -> nn.Module:
    """Three blocks of a convolution, batch normalisation and pooling, each with twice the channels of the last."""
    layers: list[nn.Module] = []
    for size in (width, 2 * width, 4 * width):
        # The ReLU commutes with the pooling, and after it has a quarter of the values.
        layers += [*_normalised_convolution(channels, size), nn.MaxPool2d(2, ceil_mode=True), nn.ReLU(inplace=True)]
        channels = size
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, n_outputs))


def resnet18(channels: int, n_outputs: int, width: int) -> nn.Module:
    """He, Zhang, Ren and Sun (2016), as on CIFAR: the first layer is 3 × 3, and does not shrink the image."""
    layers: list[nn.Module] = [*_normalised_convolution(channels, width), nn.ReLU(inplace=True)]
    channels = width
    for size, stride in ((width, 1), (2 * width, 2), (4 * width, 2), (8 * width, 2)):
        layers += [_Residual(channels, size, stride), _Residual(size, size, 1)]
        channels = size
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, n_outputs))


BACKBONES = {"convnet": (convnet, 32), "resnet18": (resnet18, 64)}  # with the usual width of each


class _Residual(nn.Module):
    def __init__(self, channels: int, size: int, stride: int) -> None:
        super().__init__()
        first = _normalised_convolution(channels, size, stride)
        self.body = nn.Sequential(*first, nn.ReLU(inplace=True), *_normalised_convolution(size, size))
        self.shortcut = nn.Sequential()
        if stride > 1 or channels != size:
            self.shortcut = nn.Sequential(*_normalised_convolution(channels, size, stride, kernel=1))

    def forward(self, images: Tensor) -> Tensor:
        return (self.body(images) + self.shortcut(images)).relu_()


def _normalised_convolution(channels: int, size: int, stride: int = 1, kernel: int = 3) -> list[nn.Module]:
    return [nn.Conv2d(channels, size, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(size)]
