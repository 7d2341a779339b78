"""A scan: work out the trainer, load and measure the rows, and walk them along its route."""
