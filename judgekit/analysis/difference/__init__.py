"""Does the new system beat the old one? Two sets of graded rows, joined by id."""
