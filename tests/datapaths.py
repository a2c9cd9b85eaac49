"""Random datapaths with a stored program, for any graph."""

import numpy as np

from neurogate.plan.folded.datapath import Datapath, Home, Products, UnsuitedError
from neurogate.plan.folded.network_plan import FoldedPlan
from neurogate.plan.target import PORTABLE

ARRAYS = ((1, 1), (2, 1), (4, 2), (2, 4), (1, 2), (2, 8), (2, 2), (4, 4))


def stored_plan(graph, seed, **choices):
    """Digits are often narrower than the graph's values, and caches shorter than its sums."""
    rng = np.random.default_rng(seed)

    def any_of(*options):
        return options[rng.integers(len(options))]

    (width, outputs), bits = any_of(*ARRAYS), any_of(3, 4, 8, 12)
    width, outputs = choices.get("width", width), choices.get("outputs", outputs)
    home = choices.get("home", any_of(Home.BLOCK_RAM, Home.BLOCK_RAM, Home.CACHED_SPRAM))
    weight_bits = any_of(bits, bits, 2 * bits)
    fields = {
        "width": width,
        "outputs": outputs,
        "requantisers": any_of(1, 1, max(1, outputs // 2), outputs),
        "weight_bits": weight_bits,
        "data_bits": bits,
        "radix_bits": bits,
        "splits": any_of(1, 2 - weight_bits % 2),
        "products": any_of(Products.PLAIN, Products.PLAIN if width % 2 else Products.WINOGRAD),
        "dsp_gains": any_of(False, True),
        "lifts": any_of(False, True),
        "home": home,
        "cache_rows": any_of(8, 32) * (home >= Home.CACHED_SPRAM),
        "bulk_values": any_of(False, True),
        "beat_codes": outputs,
    } | choices
    while True:
        try:
            return FoldedPlan.of(graph, PORTABLE, Datapath(**fields)).streamed()
        except UnsuitedError as problem:
            if "cache" not in str(problem):
                raise
            fields["cache_rows"] *= 2
