"""`datacheck try`: a dry run of the trainer's own loaders. Nothing else in datacheck runs a trainer's code."""
