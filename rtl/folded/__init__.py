"""The folded engine: lanes of multiply-accumulate over a weight memory."""

from neurogate.rtl.folded.inference import Engine

__all__ = ["Engine"]
