"""Tells the names of pretrained backbones from those of the built-in ones. It imports nothing."""

BUILT_IN_BACKBONES = ("mlp", "convnet", "resnet18")


def is_pretrained(backbone: object) -> bool:
    return backbone is not None and backbone not in BUILT_IN_BACKBONES
