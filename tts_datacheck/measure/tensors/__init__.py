"""What is in one feature file, read without torch and without unpickling."""
