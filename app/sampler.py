"""A dimod sampler, so that Ocean programs run on the Hopfield engine."""

import secrets
from typing import Any, Unpack

import numpy as np

from neurogate.common.errors import InputError, missing_extra
from neurogate.frontend.problems import Problem
from neurogate.golden.hopfield import check_size
from neurogate.verbs.hardware import Hardware
from neurogate.verbs.solve import solve

try:
    import dimod
except ImportError as error:
    raise missing_extra("dimod", "the sampler") from error


class HopfieldSampler(dimod.Sampler, dimod.Initialized):
    """Anneals `on` the golden model, a simulator or a board; all give the same samples."""

    def __init__(
        self, on: str = "golden", *, port: str | None = None, **hardware: Unpack[Hardware]
    ) -> None:
        self._on, self._port, self._hardware = on, port, hardware

    @property
    def properties(self) -> dict[str, Any]:  # pyright: ignore[reportIncompatibleMethodOverride]
        return {"on": self._on}

    @property
    def parameters(self) -> dict[str, Any]:  # pyright: ignore[reportIncompatibleMethodOverride]
        names = "num_reads num_sweeps seed beta_range initial_states initial_states_generator bits"
        return {name: [] for name in names.split()}

    def sample(
        self,
        bqm: Any,
        *,
        num_reads: int | None = None,
        num_sweeps: int | None = None,
        seed: int | None = None,
        beta_range: tuple[float, float] | None = None,
        initial_states: Any = None,
        initial_states_generator: Any = "random",
        bits: int | None = None,
        **unknown: Any,
    ) -> dimod.SampleSet:
        """The parameters are those of Ocean's simulated annealer, and `bits` of `solve`."""
        self.remove_unknown_kwargs(**unknown)
        variables = list(bqm.variables)
        if not variables:
            return dimod.SampleSet.from_samples_bqm((np.empty((num_reads or 1, 0)), []), bqm)
        check_size(len(variables))
        if beta_range is not None and min(beta_range) <= 0:
            raise InputError(f"beta_range holds two positive numbers, not {beta_range}")
        seed = secrets.randbits(32) if seed is None else seed
        starts = self.parse_initial_states(
            bqm, initial_states, initial_states_generator, num_reads, seed
        ).initial_states
        binary = dimod.BinaryQuadraticModel(bqm, dtype=np.float64)
        binary.change_vartype(dimod.BINARY, inplace=True)
        linear, (rows, columns, biases), *_ = binary.to_numpy_vectors(variables)
        matrix = np.diag(linear)
        matrix[rows, columns] = biases
        solution = solve(
            Problem.qubo(matrix),
            reads=len(starts),
            sweeps=num_sweeps,
            seed=seed,
            temperatures=None if beta_range is None else (1 / beta_range[0], 1 / beta_range[1]),
            bits=bits,
            starts=starts.record.sample[:, [starts.variables.index(v) for v in variables]],
            on=self._on,
            port=self._port,
            **self._hardware,
        )
        states = solution.states.astype(np.int8)
        states = 2 * states - 1 if bqm.vartype is dimod.SPIN else states
        betas = [1 / temperature for temperature in solution.design.report["temperatures"]]
        info = {"beta_range": betas, "cycles": solution.cycles}
        return dimod.SampleSet.from_samples_bqm((states, variables), bqm, info=info)
