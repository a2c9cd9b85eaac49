"""What differs between chip families: cells, PLLs, constraint files and tools."""

from importlib import import_module

from neurogate.boards.families.family import Family


def family_of(name: str) -> Family:
    return import_module(f"{__name__}.{name}").FAMILY
