"""The query: uploading, the parsed photo with its legend, and the box around a person."""

from dataclasses import replace

import streamlit as st

from retrieval import Collection, IndexedPhoto, OutfitError
from retrieval.errors import UnreadablePhotoError
from retrieval.search.query import MOST_PHOTOS, QueryPhoto
from retrieval.ui import state, widgets
from retrieval.ui.state import Shown


def show(collection: Collection) -> list[QueryPhoto]:
    """Returns what to search with."""
    session = st.session_state
    if files := session.get(f"upload-{session.uploads}"):
        state.show_photos([Shown(file.getvalue(), file.name) for file in files])
        session.uploads += 1  # a fresh, empty uploader
    st.file_uploader(
        "Search with a photo, or several as a mood board",
        accept_multiple_files=True,
        key=f"upload-{session.uploads}",
    )
    queries: list[QueryPhoto] = []
    several = len(session.photos) > 1
    places = st.columns(2) if several else [st.container()]
    for number, shown in enumerate(session.photos[:MOST_PHOTOS]):
        with places[number % len(places)]:
            try:
                queries.append(_show_photo(collection, shown, number, several))
            except OutfitError as error:
                widgets.notice(error)
            if several:
                others = [other for other in session.photos if other is not shown]
                st.button(
                    "Remove",
                    key=f"remove-{number}",
                    on_click=state.show_photos,
                    args=[others],
                    type="tertiary",
                )
    if session.photos:
        st.toggle("Trace the edges (CRF)", key="crf", help="A finer mask. The hits stay the same.")
        st.button("Clear", icon=":material/close:", on_click=state.show_photos, args=[[]])
    else:
        st.caption("Or click any photo of the collection.")
    return queries


def _show_photo(collection: Collection, shown: Shown, number: int, several: bool) -> QueryPhoto:
    session, source = st.session_state, shown.source
    wanted = (collection.parser().fingerprint, session.box, session.crf)
    hit = collection.get(source.id) if isinstance(source, IndexedPhoto) else None
    name = hit.name if hit else shown.name
    if shown.parsed_for != wanted:
        try:
            analysis = collection.analyse(hit.path if hit else source, session.box)  # type: ignore[arg-type]
        except UnreadablePhotoError as error:
            if not hit or session.box:
                raise UnreadablePhotoError(name, error.reason) from error
            widgets.notice(f"{name} has moved, so it cannot be shown. Its stored outfit is used.")
            return source
        shown.analysis, shown.parsed_for = analysis, wanted
        picture, outfit = analysis.picture, analysis.outfit
        if session.crf:
            outfit = replace(outfit, heat=collection.parser().refine(outfit.heat, picture))
        shown.view = widgets.parsed_view(picture.with_detail(420), outfit)
    assert shown.analysis
    extras = {
        "name": name,
        "box": session.box,
        "chosen": session.garment,
        "crop": not several,
        "search": True,
    }
    widgets.mount(
        "parsed",
        f"query-{number}",
        shown.view | extras,
        garment=lambda garment: state.change(garment=garment or None),
        box=lambda edges: state.change(box=edges or None, garment=None, add=[], drop=[]),
    )
    return source if hit and not session.box else shown.analysis
