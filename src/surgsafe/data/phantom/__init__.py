"""Generated data in the official layouts, for trying the library and for its tests."""
