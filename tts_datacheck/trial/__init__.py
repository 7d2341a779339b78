"""`datacheck try`: a trial run of the trainer's own loaders. Nothing else in datacheck runs a trainer's code."""
