"""Shops' exports, each known by its columns."""

from retrieval.catalogue.listing import Listing
from retrieval.catalogue.shops.google_merchant import read_google_merchant
from retrieval.catalogue.shops.magento import read_magento
from retrieval.catalogue.shops.shopify import read_shopify
from retrieval.catalogue.shops.woocommerce import read_woocommerce
from retrieval.tables.text_table import TextTable


def shop_listing(table: TextTable, key: str | None) -> Listing | None:
    """`key` is a further column of photo names."""
    keys = [key] if key else []
    readers = (read_shopify, read_magento, read_woocommerce, read_google_merchant)
    return next(filter(None, (read(table, keys) for read in readers)), None)
