"""An image's bytes: reading them from where they are, and making them fit to send."""
