"""How a set lies on disk. Any format reads into the same rows, and writes them."""
