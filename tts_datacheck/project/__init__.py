"""What a set remembers. What is written is a function of the user's files and this record."""
