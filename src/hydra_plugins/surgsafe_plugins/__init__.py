"""Hydra loads sweepers and launchers only from this namespace, and imports all of it at start."""
