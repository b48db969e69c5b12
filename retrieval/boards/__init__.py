"""Named boards of photos, products and garments, kept with the index."""
