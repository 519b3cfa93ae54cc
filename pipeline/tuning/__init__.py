"""Fine-tuning pretrained models."""
