"""Several models together: comparing, racing, blending and ranking."""
