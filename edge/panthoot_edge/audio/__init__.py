"""Where sound comes from: files, microphones and pipes."""
