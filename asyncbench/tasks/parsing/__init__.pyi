"""Each parser is imported when it is first used, since its patterns are slow to compile."""

from .choice import parse_choice as parse_choice
from .cleaning import bare_answer as bare_answer
from .pair import parse_pair as parse_pair
from .paper import paper_choice as paper_choice
from .paper import paper_rating as paper_rating
from .rating import parse_rating as parse_rating
from .rubric import parse_rubric as parse_rubric
from .rubric import rubric_reasons as rubric_reasons
from .tokens import level_mass as level_mass
from .tokens import token_pair as token_pair
from .tokens import token_rating as token_rating
