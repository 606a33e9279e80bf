"""The commands, as Python functions."""

from asyncbench.core.printable import Tabular
from asyncbench.reports import notebook

Tabular.renderer = notebook
