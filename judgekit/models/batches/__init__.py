"""Sending requests through a provider's batch service, at half the price."""
