"""Forward models, behind one protocol."""
