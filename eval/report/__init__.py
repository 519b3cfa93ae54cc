"""HTML pages that need no network: of predictions, and of gold beside predictions.

All their text is written here, so they read and print with scripts off. The scripts only mark, hide and move.
"""
