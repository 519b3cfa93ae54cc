"""`run-grid`: training and scoring systems × stores × settings × seeds, and comparing them."""
