"""The scaling measurements, and the plain JAX program that they are measured against."""
