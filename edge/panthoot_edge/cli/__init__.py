"""The `panthoot` command. Each module holds one command, and imports what is heavy only when it runs."""
