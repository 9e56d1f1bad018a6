"""`copark calibrate`: a car's parameters from its own recordings."""
