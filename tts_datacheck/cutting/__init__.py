"""Where to cut a recording, and which words belong to each piece. Nothing here writes a file."""
