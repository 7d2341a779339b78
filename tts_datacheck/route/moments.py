"""When in a run a trainer stops, in the words of a finding."""

AT_START = "at start-up"
AT_FIRST_STEP = "at the first step"
AT_THE_ROW = "when it loads such a row"
