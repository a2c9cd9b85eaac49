"""One module per verb of the Python API. Heavy imports wait until a verb is called."""
