"""The batch script that `submit-slurm` submits."""
