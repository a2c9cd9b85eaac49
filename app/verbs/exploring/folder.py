"""The folder that `explore` fills: finished trials to resume from, and the results."""

import csv
import json
from dataclasses import asdict, fields
from pathlib import Path

from neurogate import plots
from neurogate.common.files import PathLike, atomic_file
from neurogate.common.folders import atomic_folder, check_folder, is_ours
from neurogate.plan.plan import digest
from neurogate.verbs.design import Design
from neurogate.verbs.exploring.trials import Choice, Study, Trial

_TABLE, _PLOT = "results.csv", "results.png"


def _best(name: str) -> str:
    return f"best/{name}.ng"


class Folder:
    """Trials lie under a hash of the study, so other data or options never reuse them."""

    def __init__(self, path: PathLike, study: Study, trials: list[Trial]) -> None:
        check_folder(path, [_TABLE, _PLOT, *(_best(trial.name) for trial in trials)])
        self.path = Path(path)
        self.trials = self.path / "trials" / digest(study).hex()

    def recall(self, trial: Trial) -> list[Choice] | None:
        """None if the trial has not finished, or its files are damaged."""
        try:
            rows = json.loads((self.trials / f"{trial.name}.json").read_bytes())
            choices = [Choice(**row) for row in rows]
        except (OSError, ValueError, TypeError):
            return None
        return choices if not choices or (self.trials / f"{trial.name}.ng").is_file() else None

    def record(self, trial: Trial, design: Design | None, choices: list[Choice]) -> None:
        if design:
            design.save(self.trials / f"{trial.name}.ng")
        with atomic_file(self.trials / f"{trial.name}.json") as scratch:
            scratch.write_text(json.dumps([asdict(choice) for choice in choices]))

    def keep_best(self, names: set[str]) -> list[Path]:
        """An earlier run's best go, but only those that are still as we wrote them."""
        earlier = {old.stem for old in self.path.glob(_best("*"))} - names
        beaten = [self.path / _best(name) for name in earlier if is_ours(self.path, _best(name))]
        with atomic_folder(self.path) as folder:
            (folder / "best").mkdir()
            for name in names:
                (folder / _best(name)).write_bytes((self.trials / f"{name}.ng").read_bytes())
        for old in beaten:
            old.unlink()
        return [self.path / _best(name) for name in sorted(names)]

    def write_table(self, choices: list[Choice], best: list[Choice]) -> Path:
        with atomic_folder(self.path) as folder, (folder / _TABLE).open("w", newline="") as file:
            writer = csv.DictWriter(file, [*(field.name for field in fields(Choice)), "best"])
            writer.writeheader()
            writer.writerows(asdict(choice) | {"best": choice in best} for choice in choices)
        return self.path / _TABLE

    def draw(self, choices: list[Choice], best: list[Choice], board: str) -> Path:
        views = {
            "logic cells (estimated)": lambda choice: choice.lut,
            "samples per second and MHz": lambda choice: 1e6 / choice.cycles_per_sample,
        }
        with atomic_folder(self.path) as folder, plots.drawing(folder / _PLOT, 11, 4.5) as figure:
            from matplotlib import colormaps

            colours = colormaps["tab20"]([*range(0, 20, 2), *range(1, 20, 2)])
            for axes, (title, place) in zip(
                figure.subplots(1, 2, sharey=True), views.items(), strict=True
            ):
                qualities = [choice.quality for choice in choices]
                axes.scatter(list(map(place, choices)), qualities, 10, "lightgrey", label="beaten")
                for index, name in enumerate(dict.fromkeys(choice.design for choice in best)):
                    for engine, marker in (("folded", "o"), ("unrolled", "*")):
                        if own := [c for c in best if (c.design, c.engine) == (name, engine)]:
                            points = list(map(place, own)), [choice.quality for choice in own]
                            axes.plot(
                                *points,
                                marker,
                                color=colours[index % 20],
                                label=f"{name}, {engine}",
                            )
                axes.set_xlabel(title)
            speeds = figure.axes[1]
            speeds.set_xscale("log")
            speeds.xaxis.set_major_formatter("{x:,.0f}")
            speeds.xaxis.set_minor_formatter("")
            figure.axes[0].set_ylabel(choices[0].measure)
            figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right upper")
            figure.suptitle(f"Designs that fit the {board}")
        return self.path / _PLOT
