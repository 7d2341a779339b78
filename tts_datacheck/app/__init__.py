"""`datacheck app`: the whole job in a page on this machine. It calls the engine as the command line does."""
