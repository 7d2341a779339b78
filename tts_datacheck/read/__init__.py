"""Readers for what users bring: lists, configs and the source of their checkout."""
