"""Fits the local judge, and measures any judge against public human labels."""
