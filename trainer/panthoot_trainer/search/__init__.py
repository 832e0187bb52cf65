"""From an example and an unlabelled archive to verdicts, and from those to what a detector learns."""
