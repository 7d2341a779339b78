"""Steps and settings that several trainers have in common."""
