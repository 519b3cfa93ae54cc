"""Features made elsewhere, beside the text. Run as `python own_features.py features.h5`."""

import sys

import numpy as np

from emocause.pipeline import api

index = sys.argv[1]

# Any tool's output will do, named split/conversation/utterance. These are a few marks of style.
text = api.open_features(index, "text")
arrays = {}
for conversation in text.corpus:
    for utterance in conversation.utterances:
        line = utterance.text
        marks = [line.count("!"), line.count("?"), len(line.split()), sum(map(str.isupper, line))]
        arrays["/".join(conversation.key(utterance))] = np.array(marks)
np.savez("style.npz", **arrays)

# The same as: import-features features.h5 style.npz --name style --modality text
api.import_features(index, "style.npz", name="style", modality="text")

for stores in (["text"], ["text", "style"]):
    figures = api.fit(index, "-".join(stores), use=stores, members=1)
    print(f"{' + '.join(stores)}: emotion F1 on dev {figures['emotion'].f1:.3f}")
