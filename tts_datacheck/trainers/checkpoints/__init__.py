"""How a trainer describes the checkpoint that it starts from, and how a file is compared with that."""
