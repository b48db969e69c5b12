"""Shop the look: the products under 80 that are most like each garment in a customer's photo.

python examples/shop.py PHOTOS products.csv customer.jpg
"""

import sys

from retrieval import Collection


def main(photos: str, table: str, customer: str, index: str = "index") -> None:
    shop = Collection.build(photos, index, metadata=table)  # a second run embeds only what changed
    for result in shop.shop(customer, k=3, where="price<80"):
        print(f"For the {result.color} {result.garment}:")
        for hit in result.hits:
            print(f"  {hit.title}, {hit.price} (likeness {hit.likeness:.2f})")


if __name__ == "__main__":
    main(*sys.argv[1:])
