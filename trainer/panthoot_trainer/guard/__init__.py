"""What training the bundled models and adapting `guard` have in common."""
