"""Files, locks, git, the terminal and worker processes. Nothing here knows about models."""
