"""Learning the look vector's projection from pairs of photos, without torch."""
