"""From bytes to a table: formats, sources, and options on rows and cells. Knows no task."""
