"""What a run tells its user: the result, its summary, and its warnings."""
