"""Audio itself: where it is stored, and how it is decoded, changed and written."""
