"""The service's requests and answers, as OpenAPI describes them."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from retrieval import Hit
from retrieval.search.query import SearchOptions


class SearchParameters(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    k: int = Field(10, ge=1, le=200, description="How many hits.")
    offset: int = Field(0, ge=0, le=10_000, description="How many to pass over.")
    wearing: list[str] = Field(
        [], alias="with", max_length=20, description="Must show, as in `red coat`."
    )
    without: list[str] = Field([], max_length=20, description="Must not show.")
    where: list[str] = Field([], max_length=20, description="On your fields, as in `price<80`.")
    add: list[str] = Field([], max_length=20, description="This look, but with these garments.")
    drop: list[str] = Field([], max_length=20, description="This look, but without these.")
    color_weight: float = Field(0, ge=0, le=1, description="0: any colours. 1: these colours.")
    garment: str | None = Field(None, description="Rank by the look of this one garment.")
    text: str | None = Field(
        None, max_length=1000, description="Free text; needs the siglip space."
    )
    space: str | None = Field(None, description="outfit, vgg-fc7 or siglip.")
    box: str | None = Field(
        None,
        pattern=r"^\d+(\.\d+)?(,\d+(\.\d+)?){3}$",
        description="The person: left,top,right,bottom.",
    )
    group_by: str | None = Field(None, description="One hit for each value of this field.")

    def options(self) -> SearchOptions:
        box = [float(edge) for edge in self.box.split(",")] if self.box else None
        return self.model_dump(exclude={"k"}) | {"box": box}  # type: ignore[return-value]


class Photo(BaseModel):
    """A hit. It has the file's name but not its folder, which is the server's own business."""

    id: str
    name: str
    thumbnail: str
    distance: float
    garments: list[str]
    colors: dict[str, str]
    metadata: dict[str, Any]
    box: list[float]
    shared: list[str]
    missing: list[str]
    extra: list[str]

    @classmethod
    def of(cls, hit: Hit) -> "Photo":
        return cls(**vars(hit), name=hit.name, thumbnail=f"/photos/{hit.id}/thumbnail")


class ParsedGarment(BaseModel):
    name: str
    confidence: float
    area: float
    color: str


class Parse(BaseModel):
    width: int
    height: int
    box: list[float]
    garments: list[ParsedGarment]
    labels: list[str]
    mask: str = Field(description="A data address of a palette PNG, at most 1024 pixels long.")
