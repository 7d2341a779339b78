"""The values and small helpers that every stage shares."""
