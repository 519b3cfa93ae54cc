"""Whole conversations in a DataLoader, for your own loop. Run as `python own_training_loop.py features.h5`."""

import sys

import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader

from emocause.pipeline import api

train = api.open_features(sys.argv[1], "text", split="train")
conversations = train.conversations()
loader = DataLoader(conversations, batch_size=8, shuffle=True, collate_fn=conversations.collate)

torch.manual_seed(0)
width = conversations[0].features[0].numel()
context = nn.GRU(width, 64, batch_first=True)
emotion, as_cause = nn.Linear(64, len(train.emotions)), nn.Linear(64, 64)
optimiser = torch.optim.AdamW([*context.parameters(), *emotion.parameters(), *as_cause.parameters()], 3e-3)

for epoch in range(1, 11):
    total = 0.0
    for batch in loader:
        states, _ = context(batch.features.flatten(2))  # [conversations, utterances, 64]
        loss = F.cross_entropy(emotion(states).transpose(1, 2), batch.labels, ignore_index=-1)
        # Each emotional utterance against every real utterance of its conversation.
        asked = (batch.labels > 0)[:, :, None] & batch.present[:, None] & batch.has_cause_labels[:, None, None]
        if asked.any():
            scores = states @ as_cause(states).mT
            loss += F.binary_cross_entropy_with_logits(scores[asked], batch.pairs[asked].float())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        total += loss.item()
    print(f"Epoch {epoch}: loss {total / len(loader):.3f}")
