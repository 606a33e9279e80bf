"""Reading replies. A reply that is in doubt is unreadable, never guessed at.

Raise `results.PARSER_VERSION` with any change that reads some reply differently.
"""

from asyncbench.tasks.parsing.choice import parse_choice
from asyncbench.tasks.parsing.cleaning import bare_answer
from asyncbench.tasks.parsing.pair import parse_pair
from asyncbench.tasks.parsing.paper import paper_choice, paper_rating
from asyncbench.tasks.parsing.rating import parse_rating
from asyncbench.tasks.parsing.rubric import parse_rubric, rubric_reasons
from asyncbench.tasks.parsing.tokens import level_mass, token_pair, token_rating

__all__ = [
    "bare_answer",
    "level_mass",
    "paper_choice",
    "paper_rating",
    "parse_choice",
    "parse_pair",
    "parse_rating",
    "parse_rubric",
    "rubric_reasons",
    "token_pair",
    "token_rating",
]
