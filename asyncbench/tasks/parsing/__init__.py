"""Reading replies. A reply that is in doubt is unreadable, never guessed at.

Raise `results.PARSER_VERSION` with any change that reads some reply differently.
"""

from asyncbench.tasks.parsing.choice import parse_choice
from asyncbench.tasks.parsing.paper import paper_choice, paper_rating
from asyncbench.tasks.parsing.rating import parse_rating
from asyncbench.tasks.parsing.tokens import level_mass, token_rating

__all__ = [
    "level_mass",
    "paper_choice",
    "paper_rating",
    "parse_choice",
    "parse_rating",
    "token_rating",
]
