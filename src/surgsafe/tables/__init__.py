"""The papers' tables and figures, rebuilt from run folders."""
