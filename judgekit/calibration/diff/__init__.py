"""Does the new system beat the old one? Two results files, joined by id."""
