"""Reading, checking and writing tables of snippets. Nothing here imports torch."""
