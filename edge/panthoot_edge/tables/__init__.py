"""Tables as people save them: manifests, and the annotations of Raven, Audacity, Praat and others."""
