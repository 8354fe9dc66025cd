"""The latent graph encoder (section 3.2 of the LG-CVS paper) and its training targets."""
