"""Trying to fool a judge with rows whose right verdict is known, because we altered them."""
