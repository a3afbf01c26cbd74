"""The particle filter over classification trees (Lloyd, Sanborn, Leslie & Lewandowsky, 2017)."""
