"""Look vectors, tags and colour names, from features pooled under each garment's mask."""
