"""FashionAI attributes: necklines, collars and lengths."""
