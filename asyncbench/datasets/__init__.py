"""From files to items: the built-in benchmarks, the user's own tables, and predictions made elsewhere."""

from asyncbench.datasets.loading import catalogue, load_dataset
from asyncbench.datasets.predictions import load_predictions
from asyncbench.datasets.targets import ideal_answer

__all__ = ["catalogue", "ideal_answer", "load_dataset", "load_predictions"]
