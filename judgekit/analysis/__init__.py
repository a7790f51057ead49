"""Each analysis is a function from a table of grades to a result."""
