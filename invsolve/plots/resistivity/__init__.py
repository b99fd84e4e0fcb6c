"""The figures of a resistivity survey."""
