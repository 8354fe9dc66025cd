"""Methods that assess the Critical View of Safety, and the reconstruction objective."""
