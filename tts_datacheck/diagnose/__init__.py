"""For people who arrive with a traceback (`explain`), or whose machine is the fault (`doctor`)."""
