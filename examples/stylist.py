"""Variations on a client's outfit, from a folder of reference photos.

python examples/stylist.py PHOTOS client.jpg
"""

import sys

from retrieval import Collection


def main(photos: str, client: str, index: str = "index") -> None:
    looks = Collection.build(photos, index)
    outfit = looks.analyse(client)  # parse once, search often
    variations = {
        "The same look": looks.search(outfit, k=3, match="look"),
        "With a skirt": looks.search(outfit, k=3, add="skirt"),
        "With a coat, and no hat": looks.search(outfit, k=3, text="with a coat, no hat"),
    }
    for title, hits in variations.items():
        print(title, *(f"  {hit.name}: {hit.description}" for hit in hits), "", sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
