"""Fitting the default policy's IoU predictor to the logs of its own runs."""
