"""Devices, processes, their memory, and work that is split across them."""
