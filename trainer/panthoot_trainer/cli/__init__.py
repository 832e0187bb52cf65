"""The trainer's commands. They import what is heavy only when they run, so that `--help` works without it."""
