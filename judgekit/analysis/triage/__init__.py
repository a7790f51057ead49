"""What goes wrong in a set of graded rows, how often, and what to fix first."""
