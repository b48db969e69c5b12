"""The user's table becomes products with variants, joined to photos."""
