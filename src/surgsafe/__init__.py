"""Critical View of Safety assessment for gallbladder surgery video. Research software."""
