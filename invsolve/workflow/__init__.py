"""What a run does around its numerics: it reads inputs, keeps checkpoints, and writes outputs."""
