"""The response to wells, in time or steady, as a weighted sum of steady solves with a shifted diagonal."""
