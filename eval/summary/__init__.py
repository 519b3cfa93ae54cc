"""What a set of conversations adds up to: which went badly, for whom, and why."""
