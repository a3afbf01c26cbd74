"""Change detection: remember a display, then say whether the test differs from it."""
