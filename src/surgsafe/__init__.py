"""The Critical View of Safety, and the time left, from gallbladder surgery video."""
