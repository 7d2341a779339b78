"""What is in one audio file."""
