"""One function for each command.

A module's `…_job` function opens the inputs and checks them. The command line and the Python
function both call it, and both run what it returns through `Outputs`.
"""
