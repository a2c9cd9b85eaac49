"""Trials side by side, on the local cores or a Dask cluster. Results come as they finish."""

import warnings
from collections.abc import Generator

from neurogate.common.errors import CheckFailed, InputError, missing_extra
from neurogate.verbs.exploring.trials import Result, Study, Trial, run_trial

PATIENCE_SECONDS = 20


def on_local_cores(
    study: Study, trials: list[Trial], jobs: int | None
) -> Generator[Result, None, None]:
    import joblib

    count = max(1, min(jobs or joblib.cpu_count(), len(trials)))
    pool = joblib.Parallel(count, return_as="generator_unordered")
    yield from pool(joblib.delayed(run_trial)(study, trial) for trial in trials)  # pyright: ignore[reportReturnType]


def on_cluster(study: Study, trials: list[Trial], scheduler: str) -> Generator[Result, None, None]:
    try:
        import distributed
    except ImportError as error:
        raise missing_extra("dask", "exploring on a cluster") from error
    try:
        client = distributed.Client(scheduler, timeout=PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler} ({error})") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
        except TimeoutError as error:
            raise InputError(
                f"the scheduler has no workers; run `dask worker {scheduler}`"
            ) from error
        # As a task's result the data can be made again; if scattered, it dies with its worker.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            shared = client.submit(lambda: study, pure=False)
        futures = [client.submit(run_trial, shared, trial, pure=False) for trial in trials]
        try:
            for future in distributed.as_completed(futures, loop=client.loop):
                yield future.result()  # pyright: ignore[reportAttributeAccessIssue]
        except (distributed.KilledWorker, distributed.CancelledError, ImportError) as error:
            raise CheckFailed(
                f"the cluster lost a trial ({error}). Its workers need this version of neurogate; "
                "the same command goes on from the trials that finished"
            ) from error
