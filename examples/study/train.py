"""train.py DATA C GAMMA: cross-validates a support vector machine, and gives its scores as JSON."""

import csv
import json
import os
import sys
from pathlib import Path

from sklearn import model_selection, pipeline, preprocessing, svm  # type: ignore[import]

data, c, gamma = sys.argv[1:]
rows = [[float(value) for value in row] for row in csv.reader(Path(data).read_text().splitlines())]
model = pipeline.make_pipeline(preprocessing.StandardScaler(), svm.SVC(C=float(c), gamma=float(gamma)))
scores = model_selection.cross_val_score(model, [row[:-1] for row in rows], [row[-1] for row in rows])

result = {"accuracy": round(scores.mean(), 4), "spread": round(scores.std(), 4), "samples": len(rows)}
Path(os.environ["CGSCHED_RESULT"]).write_text(json.dumps(result))
