"""The service's answers, as OpenAPI describes them. What is not declared here is not sent."""

from typing import Any

from pydantic import BaseModel, Field

from retrieval import Analysis, Hit, Outfit, Product, ShopResult
from retrieval.parsing.mask_png import PARSED, encode_mask
from retrieval.parsing.outfit import mask_of_all
from retrieval.photos.thumbnails import data_address

_MASK_SIDE = 1024


class Photo(BaseModel):
    """A hit. It has the file's name but not its folder, which is the server's own business."""

    id: str
    name: str
    thumbnail: str
    distance: float
    likeness: float | None = Field(description="From 0 to 1, where looks were compared.")
    garment: str | None = Field(description="The one that matched, where one was sought.")
    garments: list[str]
    colors: dict[str, str]
    tags: dict[str, list[str]]
    metadata: dict[str, Any] = Field(description="The fields that the server was told to show.")
    product: str | None
    title: str | None
    price: str | None = Field(description="As a card shows it, such as `from 19.99 CAD`.")
    person: int = Field(description="Who matched; 1 is the most prominent.")
    box: list[float]
    shared: list[str]
    missing: list[str]
    extra: list[str]

    @classmethod
    def of(cls, hit: Hit) -> Photo:
        return cls(**vars(hit), name=hit.name, thumbnail=f"/photos/{hit.id}/thumbnail")


class ShoppedGarment(BaseModel):
    photo: str = Field(description="The uploaded file's name.")
    garment: str
    color: str | None
    tags: list[str]
    box: list[float]
    hits: list[Photo]

    @classmethod
    def of(cls, result: ShopResult) -> ShoppedGarment:
        return cls.model_validate(vars(result) | {"hits": list(map(Photo.of, result.hits))})


class ProductPage(BaseModel):
    id: str
    title: str | None
    price: str | None
    fields: dict[str, Any] = Field(description="Those in which its variants agree.")
    variants: list[dict[str, Any]] = Field(description="The fields in which they differ.")
    photos: list[Photo]

    @classmethod
    def of(cls, product: Product) -> ProductPage:
        return cls.model_validate(vars(product) | {"photos": list(map(Photo.of, product.photos))})


class Facets(BaseModel):
    count: int = Field(description="How many pass the filters.")
    facets: dict[str, dict[str, int]] = Field(description="For each facet, each value's count.")


class ParsedGarment(BaseModel):
    name: str
    confidence: float
    area: float
    color: str
    tags: list[str]
    box: list[float]


class Person(BaseModel):
    box: list[float]
    garments: list[ParsedGarment]

    @classmethod
    def of(cls, outfit: Outfit) -> Person:
        garments = [
            ParsedGarment(
                name=g.name, confidence=g.confidence, area=g.area, color=g.colors[0].name,
                tags=[tag.value for tag in g.tags], box=list(g.box),
            )
            for g in outfit.garments
        ]  # fmt: skip
        return cls(box=list(outfit.box), garments=garments)


class Parse(BaseModel):
    """`box` and `garments` are those of the first of `people`."""

    width: int
    height: int
    box: list[float]
    garments: list[ParsedGarment]
    people: list[Person] = Field(description="The most prominent first.")
    labels: list[str]
    mask: str = Field(description="A data address of a palette PNG, at most 1024 pixels long.")

    @classmethod
    def of(cls, analysis: Analysis) -> Parse:
        (width, height), labels = analysis.picture.size, analysis.outfit.labels
        scale = min(1, _MASK_SIDE / max(width, height))
        size = max(1, round(width * scale)), max(1, round(height * scale))
        mask = encode_mask(mask_of_all(analysis.people, size), labels, PARSED)
        people = list(map(Person.of, analysis.people))
        return cls(
            width=width, height=height, box=people[0].box, garments=people[0].garments,
            people=people, labels=list(labels), mask=data_address(mask, "png"),
        )  # fmt: skip
