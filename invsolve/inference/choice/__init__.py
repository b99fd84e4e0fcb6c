"""The rules that choose what a prior leaves out, and the noise."""
