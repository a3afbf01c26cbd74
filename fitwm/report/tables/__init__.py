"""Tables for the console and for papers."""
