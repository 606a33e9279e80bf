"""From files to items: the built-in benchmarks, the user's own tables, and predictions made elsewhere."""
