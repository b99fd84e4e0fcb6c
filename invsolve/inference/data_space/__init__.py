"""Linear algebra with J C Jᵀ, which has a row and a column for each reading."""
