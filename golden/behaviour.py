"""Tell from a run whether a recurrent network settled or oscillates."""

from typing import Any

import numpy as np

from neurogate.golden.formats import Codes

STILL = 2**-12
"""An output is still while it moves less than this share of its format's span."""
_SUSTAINED = 0.9  # an oscillation that ends with less of its first swing is dying out


def behaviour(samples: Codes, results: Codes, spans: Codes) -> dict[str, Any]:
    """Judges the rows since the input last changed.

    `behaviour` is `settled` (from row `settled_at`, counted from 0), `oscillates` (with a `period`
    in steps), `still moving`, or `driven` if the input was not held long enough to tell.
    """
    changes = np.flatnonzero((samples[1:] != samples[:-1]).any(axis=1))
    start = int(changes[-1]) + 1 if len(changes) else 0
    held = results[start:]
    if len(held) < 4:
        return {"behaviour": "driven"}
    moving = np.flatnonzero((np.abs(held - held[-1]) > spans * STILL).any(axis=1))
    still_from = int(moving[-1]) + 1 if len(moving) else 0
    late = held[len(held) // 3 :]
    period = _period(late[:, np.argmax(np.ptp(late, axis=0) / spans)])
    still_for = len(held) - still_from
    if still_for >= max(2, len(held) // 8, period or 0):
        return {"behaviour": "settled", "settled_at": start + still_from}
    if period:
        return {"behaviour": "oscillates", "period": round(period, 2)}
    return {"behaviour": "still moving"}


def _period(values: Codes) -> float | None:
    """The mean time between rises through the middle, if the swing is sustained."""
    above = 2 * values > values.min() + values.max()
    rises = np.flatnonzero(~above[:-1] & above[1:])
    if len(rises) < 2:
        return None
    period = float(np.diff(rises).mean())
    window = int(np.diff(rises).max()) + 1
    return period if np.ptp(values[-window:]) >= _SUSTAINED * np.ptp(values[:window]) else None
