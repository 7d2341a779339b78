"""Reading a trainer's settings from flags, its checkout and its config, and noting where each came from."""
