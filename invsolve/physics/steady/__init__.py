"""The steady equation −∇·(κ∇u) = f."""
