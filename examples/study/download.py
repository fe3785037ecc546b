"""Writes two of the data sets that come with scikit-learn to raw/, with the class in the last column."""

import csv
from pathlib import Path

from sklearn import datasets  # type: ignore[import]

Path("raw").mkdir(exist_ok=True)
for name, load in ("wine", datasets.load_wine), ("cancer", datasets.load_breast_cancer):
    features, classes = load(return_X_y=True)
    with Path(f"raw/{name}.csv").open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([*row, classes[i]] for i, row in enumerate(features))
