"""A sweep over settings, each row tested against the first. Run as `python own_settings.py features.h5`."""

import json
import sys
from pathlib import Path

from emocause.pipeline import api

# The same as: run-grid features.h5 --system joint --use text --split dev --seed 0 --seed 1 \
#                  --set learning_rate=0.001,0.0001 --set members=1 --set epochs=20
tables = api.run_grid(
    sys.argv[1],
    "sweep",
    systems=["joint"],
    use=["text"],
    sweep={"learning_rate": [0.001, 0.0001], "members": [1], "epochs": [20]},
    seeds=[0, 1],
    split="dev",  # settings are chosen on dev, never on test
)
print(tables)

# Each run's folder is a model, with its predictions and every setting that it was fitted with.
for description in sorted(Path("sweep").glob("*/model.json")):
    print(description.parent.name, json.loads(description.read_text())["settings"]["learning_rate"])
