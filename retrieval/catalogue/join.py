"""What a sync does with the user's table: read it, check that it fits the photos, and store it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from retrieval.catalogue import columns, stored
from retrieval.catalogue.colorways import stored_form
from retrieval.catalogue.data_rows import data_rows
from retrieval.catalogue.key_guess import address_columns, no_photo_is_named, photo_columns
from retrieval.catalogue.listing import Listing, photos_in
from retrieval.catalogue.matching import Matches, any_photo_is_named, match_variants
from retrieval.catalogue.plain import plain_listing
from retrieval.catalogue.products import Products
from retrieval.catalogue.report import JoinReport
from retrieval.catalogue.shops import shop_listing
from retrieval.errors import DamagedFileError, OutfitError
from retrieval.photos.addresses import is_web_address
from retrieval.progress import Progress
from retrieval.storage.manifest import StoredCatalogue
from retrieval.storage.snapshot import Snapshot
from retrieval.tables import TableSource, read_table
from retrieval.tables.text_table import TextTable

if TYPE_CHECKING:
    from retrieval.storage.writer import Store

_NAMED_PRODUCT = "named_product"  # the setting that keeps --product for the next table


@dataclass(frozen=True)
class GivenTable:
    table: TextTable
    key: str | None
    product: str | None  # "" asks for none, where None takes the index's earlier choice
    listing: Listing | None  # a plain table has one only once its key is known

    def addresses(self) -> list[str]:
        """The web addresses of its photos, in order and once each."""
        if self.listing:
            names = self.listing.photo_names()
        else:
            keys = [self.key] if self.key else address_columns(self.table)
            names = (name for photos in photos_in(self.table, keys) for name in photos)
        return [name for name in dict.fromkeys(names) if is_web_address(name)]


def read_catalogue(
    source: TableSource, key: str | None = None, product: str | None = None
) -> GivenTable:
    table = data_rows(read_table(source))
    if reserved := set(columns.INTERNAL) & table.columns.keys():
        raise OutfitError(
            f"{table.name}: the column name '{min(reserved)}' is reserved. Rename it."
        )
    key = key and table.find(key)
    listing = shop_listing(table, key)
    product = product and (listing.table if listing else table).find(product)
    return GivenTable(table, key, product, listing)


def with_key(
    given: GivenTable, paths: Sequence[str], snapshot: Snapshot | None = None
) -> GivenTable:
    """Settle which columns name the photos. It is refused if nothing would join."""
    table, listing, paths = given.table, given.listing, list(dict.fromkeys(paths))
    product = given.product
    if product is None and snapshot is not None and (earlier := snapshot.manifest.catalogue):
        product = earlier.settings.get(_NAMED_PRODUCT)
        product = product if product in (listing.table if listing else table).columns else None
    if listing is None:
        keys = [given.key] if given.key else photo_columns(table, paths, product)
        listing = plain_listing(table, keys, product)
    elif not given.key and not _fits(listing, paths):  # a column of the user's own may name them
        listing = shop_listing(table, photo_columns(table, paths, product)[0]) or listing
    if listing.shop and product:
        listing = listing.regrouped(product)
    if not _fits(listing, paths):
        raise no_photo_is_named(table, f"the column '{listing.key}'", paths)
    return replace(given, product=product, listing=listing)


def relink(store: Store, given: GivenTable | None, progress: Progress) -> JoinReport | None:
    """Store a new table, or join the stored one to photos that have changed."""
    snapshot, earlier = store.snapshot(), store.manifest.catalogue
    listing = given.listing if given else None
    if given and listing:
        variants, settings = stored_form(listing)
        settings |= {_NAMED_PRODUCT: given.product} if given.product else {}
        tables = {stored.VARIANTS: store.put_table(stored.VARIANTS, variants)}
    elif earlier is None or stored.links_are_fresh(snapshot, earlier):
        return None
    else:
        try:
            variants = stored.read_variants(snapshot, earlier)
        except DamagedFileError as error:
            progress.note(str(error))
            return None
        tables, settings = earlier.tables, earlier.settings
    paths = snapshot.paths()
    matches = match_variants(paths, variants)
    links = store.put_table("links", stored.links_table(snapshot, matches.links))
    store.change(catalogue=StoredCatalogue(tables, settings, links, store.manifest.revision))
    report = _report(paths, matches, variants, settings["key"])
    return replace(report, shop=listing.shop, notes=listing.table.notes) if listing else report


def _fits(listing: Listing, paths: Sequence[str]) -> bool:
    codes = listing.styles + listing.skus if listing.skus else []
    return any_photo_is_named(paths, [*listing.photo_names(), *codes])


def _report(paths: list[str], matches: Matches, variants: pa.Table, key: str) -> JoinReport:
    links = matches.links
    alone = [paths[photo] for photo in links.photos[links.variants < 0].tolist()]
    joined = np.unique(links.variants[links.variants >= 0])
    products = np.unique(Products(variants, {}, ()).numbers[joined])
    return JoinReport(
        key,
        len(paths) - len(alone),
        alone,
        matches.unused,
        matches.ambiguous,
        int((products >= 0).sum()),
        len(joined),
    )
