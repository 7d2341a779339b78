"""Results for people: the terminal, the HTML report and the exported table. They decide nothing."""
