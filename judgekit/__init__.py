"""Grade model answers with a judge, and see how far that judge can be trusted."""

__version__ = "0.1.0"
