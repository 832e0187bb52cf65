"""Tables as people save them: manifests, Raven selections and Audacity labels."""
