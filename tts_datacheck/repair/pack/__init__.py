"""`--pack`: one archive of a written set, which trains wherever it is unpacked."""
