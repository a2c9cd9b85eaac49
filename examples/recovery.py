"""A network loses half its hidden neurons for good, and simulated hardware learns around them.

Run `python examples/recovery.py [PICTURE]`.
"""

import sys

import numpy as np
from sklearn.datasets import load_digits

import neurogate
from neurogate.golden.learner import BIAS
from neurogate.plots import drawing

DEAD = slice(0, None, 2)


def damaged(design: neurogate.Design) -> neurogate.Design:
    """A rectifier with the lowest bias never fires, and so it never learns again either."""
    layers = design.model.network.layers
    biases = [layer.biases.copy() for layer in layers]
    biases[0][DEAD] = BIAS.low
    return neurogate.Design(design.model.with_weights([layer.weights for layer in layers], biases))


def main(picture: str = "recovery.png") -> list[float]:
    """The accuracy when whole, when damaged, and after each 200 samples from then on."""
    x, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(x))
    test, train = (x[order[:400]], y[order[:400]]), (x[order[400:]], y[order[400:]])
    whole = neurogate.learn(train, rule="backprop", activation="relu", epochs=5, test=test)
    accuracies = [whole.report["accuracy"]]
    with damaged(whole).open(on="sim") as chip:
        for step in range(4001):
            if step % 200 == 0:
                accuracies.append(chip.design().run(test).accuracy)
            chip.learn(train[0][step % len(train[0])], train[1][step % len(train[0])])
        still_dead = chip.design().model.network.layers[0].biases[DEAD] == BIAS.low
    assert still_dead.all()

    print(
        "accuracy: {:.1%} whole, {:.1%} damaged, {:.1%} recovered".format(
            *accuracies[:2], accuracies[-1]
        )
    )
    with drawing(picture) as figure:
        axes = figure.subplots()
        axes.axhline(accuracies[0], color="gray", linestyle="--", label="before the damage")
        axes.plot(np.arange(len(accuracies) - 1) * 200, accuracies[1:], "o-", label="learning")
        axes.set(xlabel="samples since the damage", ylabel="test accuracy")
        axes.legend()
    return accuracies


if __name__ == "__main__":
    main(*sys.argv[1:])
