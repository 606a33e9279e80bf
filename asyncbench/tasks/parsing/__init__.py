"""Reading replies. A reply that is in doubt is unreadable, never guessed at.

Raise `results.PARSER_VERSION` with any change that reads some reply differently.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
