"""Find a travelling salesman's tour with the dimod sampler, and draw it.

Needs the extras `dimod` and `plots`. The variable (city, stop) is 1 if the city is that stop.
"""

import argparse
from itertools import combinations, pairwise, permutations

import dimod
import numpy as np

from neurogate.plots import drawing
from neurogate.sampler import HopfieldSampler

MOST_TO_ENUMERATE = 10


def tour_model(distances: np.ndarray, firmness: float) -> dimod.BinaryQuadraticModel:
    """City 0 is home; the others take the stops from 1 on."""
    others = range(1, len(distances))
    model = dimod.BinaryQuadraticModel("BINARY")
    for city in others:
        model.add_linear((city, others[0]), distances[0, city])
        model.add_linear((city, others[-1]), distances[city, 0])
    for a, b in permutations(others, 2):
        for stop, following in pairwise(others):
            model.add_quadratic((a, stop), (b, following), distances[a, b])
    # One city per stop and one stop per city. A mild penalty lets tours change longer,
    # and the few reads that break it are dropped.
    penalty = firmness * distances.max()
    for k in others:
        for group in ([(k, stop) for stop in others], [(city, k) for city in others]):
            model.add_linear_from((variable, -penalty) for variable in group)
            model.add_quadratic_from((u, v, 2 * penalty) for u, v in combinations(group, 2))
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cities", type=int, default=10, choices=range(3, 21), metavar="3..20")
    parser.add_argument("--on", default="golden", help="golden, sim or board")
    parser.add_argument("-o", "--output", default="tour.png")
    arguments = parser.parse_args()
    places = np.random.default_rng(0).random((arguments.cities, 2))
    distances = np.linalg.norm(places[:, np.newaxis] - places, axis=2)
    others = range(1, arguments.cities)

    def length(stops: tuple[int, ...]) -> float:
        return sum(distances[a, b] for a, b in pairwise((0, *stops, 0)))

    # Where a mild penalty makes it pay to skip a city, a firm one takes over.
    for firmness in (0.6, 1.2):
        samples = HopfieldSampler(arguments.on).sample(
            tour_model(distances, firmness), num_reads=400, num_sweeps=1000, seed=0
        )
        chosen = [sorted((stop, city) for (city, stop), x in s.items() if x) for s in samples]
        tours = [
            tuple(city for _, city in pairs)
            for pairs in chosen
            if [stop for stop, _ in pairs] == sorted(city for _, city in pairs) == list(others)
        ]
        if tours:
            break
    else:
        raise SystemExit("no read ended in a valid tour")
    best = min(tours, key=length)
    with drawing(arguments.output, 5, 5) as figure:
        axes = figure.subplots()
        axes.plot(*places[[0, *best, 0]].T, marker="o")
        axes.set(aspect="equal", title=f"A tour of length {length(best):.3f}")
    print(f"{len(tours)} of {len(samples)} reads are tours; {arguments.output} shows the best")
    print(f"tour {(0, *best)}, length {length(best):.4f}")
    if arguments.cities <= MOST_TO_ENUMERATE:
        print(f"the shortest of all tours has length {min(map(length, permutations(others))):.4f}")


if __name__ == "__main__":
    main()
