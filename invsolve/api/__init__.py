"""Ties inference to files: from options to a problem, and from an estimate to a result."""
