"""What several trainers share, because their own code does."""
