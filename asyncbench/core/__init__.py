"""The nouns that every other package speaks of. It imports nothing else of ours."""
