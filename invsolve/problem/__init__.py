"""What is asked: frozen descriptions, validated once. Nothing here imports JAX."""
