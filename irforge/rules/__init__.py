"""What to run for a model. A rule is a function of a narrow context, a model and earlier products."""
