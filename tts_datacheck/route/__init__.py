"""The trainers' arithmetic: a walk along a route of gates, and what samplers make of the rows."""
