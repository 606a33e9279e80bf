"""Options, provider files and prices, and the settings that they resolve to."""
