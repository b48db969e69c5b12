"""A route's parameters, from the address and from form fields. Any other is refused by name."""

from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from pydantic import AfterValidator, Field, ValidationError, create_model
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartParser

from retrieval import OutfitError
from retrieval.search.options import MOST_PHOTOS, Option, Verb, options_of

MOST_VALUES = 20  # of one parameter
MOST_CHARACTERS = 4_000
_DEEPEST_OFFSET = 10_000
_PHOTO = "photo"
_FORMS = ("multipart/form-data", "application/x-www-form-urlencoded")

MultiPartParser.spool_max_size = 64_000  # uploads wait for their turn on disk

Declared = dict[str, tuple[Any, Any]]  # a Python name, to its type and its pydantic field


def hit_count(default: int) -> Declared:
    return {"k": (int, Field(default, ge=1, le=200, description="How many hits."))}


def search_options(verb: Verb, *, with_photo: bool = True) -> Declared:
    options = [option for option in options_of(verb) if with_photo or not option.needs_photo]
    return {option.name: _declared(option) for option in options}


def _declared(option: Option) -> tuple[Any, Any]:
    def checked(value: Any) -> Any:
        try:
            return option.checked(value)
        except OutfitError as error:
            raise ValueError(error.message.replace(option.flag, option.public)) from None

    longest = {str: MOST_CHARACTERS, list[str]: MOST_VALUES}.get(option.type)
    highest = _DEEPEST_OFFSET if option.name == "offset" else option.high
    field = Field(
        option.default, alias=option.public, description=option.help, max_length=longest,
        ge=option.low, le=highest, examples=list(option.choices) or None,
    )  # fmt: skip
    return Annotated[option.type, AfterValidator(checked)], field


@dataclass(frozen=True)
class Arguments:
    values: dict[str, Any]  # those that were given, and `k`, by their names in Python
    uploads: list[UploadFile]


class Parameters:
    """A FastAPI dependency. `photos` is how many files the route takes at most."""

    def __init__(self, declared: Declared | None = None, photos: int = 0) -> None:
        fields: Any = declared or {}
        self._model, self._photos = create_model("Parameters", **fields), photos
        self._schemas: dict[str, Any] = self._model.model_json_schema()["properties"]

    async def __call__(self, request: Request) -> AsyncIterator[Arguments]:
        headers = request.headers
        has_body = headers.get("content-length", "0") != "0" or "transfer-encoding" in headers
        if has_body and not headers.get("content-type", "").lower().startswith(_FORMS):
            raise _refusal("body", "Send parameters in the address or as form fields.")
        async with request.form(max_files=MOST_PHOTOS, max_part_size=MOST_CHARACTERS) as form:
            items = [*request.query_params.multi_items(), *form.multi_items()]
            values = self._values(i for i in items if i[0] != _PHOTO or not self._photos)
            yield Arguments(values, self._uploads([v for name, v in items if name == _PHOTO]))

    def openapi(self) -> dict[str, Any]:
        parameters = [
            {"name": name, "in": "query", "description": schema["description"], "schema": schema}
            for name, schema in self._schemas.items()
        ]
        if not self._photos:
            return {"parameters": parameters}
        file = {"type": "string", "format": "binary"}
        photo = file if self._photos == 1 else {"type": "array", "items": file}
        form = {"type": "object", "required": [_PHOTO], "properties": {_PHOTO: photo}}
        body = {"required": True, "content": {_FORMS[0]: {"schema": form}}}
        return {"parameters": parameters, "requestBody": body}

    def _values(self, items: Iterable[tuple[str, str | UploadFile]]) -> dict[str, Any]:
        given: dict[str, Any] = {}
        for name, value in items:
            if name not in self._schemas:
                known = ", ".join([_PHOTO] * bool(self._photos) + list(self._schemas)) or "none"
                raise _refusal(name, f"This route does not use '{name}'. Its parameters: {known}.")
            if not isinstance(value, str) or len(value) > MOST_CHARACTERS:
                raise _refusal(
                    name, f"'{name}' takes text of up to {MOST_CHARACTERS:,} characters."
                )
            if not value:  # a form sends its empty boxes too
                continue
            if self._schemas[name]["type"] == "array":
                given.setdefault(name, []).append(value)
            elif given.setdefault(name, value) != value:
                raise _refusal(name, f"'{name}' takes one value, and was given several.")
        try:
            values = vars(self._model.model_validate(given))
        except ValidationError as error:
            raise RequestValidationError(
                [
                    {"type": e["type"], "loc": ("query", *e["loc"]), "msg": e["msg"]}
                    for e in error.errors()
                ]
            ) from None
        return {name: value for name, value in values.items() if value is not None}

    def _uploads(self, values: list[str | UploadFile]) -> list[UploadFile]:
        files = [value for value in values if isinstance(value, UploadFile)]
        if self._photos and not 1 <= len(files) == len(values) <= self._photos:
            wanted = "one file" if self._photos == 1 else f"1 to {self._photos} files"
            raise _refusal(_PHOTO, f"Upload {wanted} as '{_PHOTO}', as in: curl -F photo=@me.jpg")
        return files


def _refusal(name: str, message: str) -> RequestValidationError:
    return RequestValidationError([{"type": "value_error", "loc": ("query", name), "msg": message}])
