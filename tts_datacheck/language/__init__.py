"""Which language a set and each of its rows is in."""
