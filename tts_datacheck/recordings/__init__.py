"""`datacheck prepare`: cuts recordings into a plain corpus, and hands that to the repair."""
