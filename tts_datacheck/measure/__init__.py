"""Probes that say what is in one file, and the machinery that maps them over many."""
