"""From files to items: the built-in benchmarks, the user's own tables, and predictions made elsewhere."""

from asyncbench.datasets.loading import asking_of, catalogue, load_dataset, load_source
from asyncbench.datasets.predictions import load_predictions

__all__ = ["asking_of", "catalogue", "load_dataset", "load_predictions", "load_source"]
