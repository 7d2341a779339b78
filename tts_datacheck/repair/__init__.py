"""The repair: fixed phases on a draft, then writing it, and putting it in place with a way back."""
