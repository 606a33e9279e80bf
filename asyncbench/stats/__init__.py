"""Arrays in, estimates out. It knows no run and no task."""
