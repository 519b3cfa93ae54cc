"""Language models that name an utterance's emotion: PetKaz's first stage."""
