"""The types, options and errors that every other package uses."""
