"""BirdNET's column of the accuracy table. `accuracy.py` runs this in the peer's own environment."""

import csv
import json
import sys
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, balanced_accuracy_score


def main(tools, data):
    sys.path.insert(0, tools)
    import birdnet_peer as peer

    embed_all, peer.load = peer.embed, cache(peer.load)
    embed_one = cache(lambda file: embed_all([file])[0])
    peer.embed = lambda files: np.array([embed_one(Path(file)) for file in files])

    def gibbon_figures(name, *parts):
        (x, y), (test_x, test_y) = (
            (peer.embed([f for f, _ in part]), [k == "gibbon" for _, k in part]) for part in parts
        )
        scores = LogisticRegression(C=0.1, max_iter=2000, class_weight="balanced").fit(x, y).predict_proba(test_x)[:, 1]
        return {
            f"{name}_ap": average_precision_score(test_y, scores),
            f"{name}_uar": balanced_accuracy_score(test_y, scores >= 0.5),
        }

    def listed(name):
        with (data / "danum" / name).open(newline="") as file:
            return [(data / "danum" / row["file"], row["label"]) for row in csv.DictReader(file)]

    figures = peer.accuracy(data) | gibbon_figures("unseen", *json.load(sys.stdin))
    print(json.dumps(figures | gibbon_figures("test", listed("train.csv"), listed("test.csv"))))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
