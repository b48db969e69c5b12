"""Search: the query on the left, filters and hits on the right."""

from collections.abc import Sequence

import streamlit as st

from retrieval import Collection, Hit, IndexedPhoto, OutfitError
from retrieval.errors import UnreadablePhotoError
from retrieval.parsing.colors import COLOR_NAMES
from retrieval.search.export import hits_as_csv
from retrieval.search.query import QueryPhoto
from retrieval.ui import query_panel, state, widgets

PAGE_SIZE = 24


def show(collection: Collection) -> None:
    session = st.session_state
    left, right = st.columns([1, 3], gap="large")
    with left:
        photos = query_panel.show(collection)
    with right:
        _filters(collection)
        if len(photos) == len(session.photos):
            try:
                _results(collection, photos)
            except OutfitError as error:
                widgets.notice(error)
    state.publish()
    show_detail_if_asked(collection)


def show_hits(hits: Sequence[Hit], key: str, *, distances: bool = True) -> None:
    def ask_detail(photo_id: str) -> None:
        st.session_state.detail = photo_id

    widgets.hit_grid(hits, key, distances=distances, pick=state.pick, detail=ask_detail)


def show_detail_if_asked(collection: Collection) -> None:
    if photo_id := st.session_state.detail:
        st.session_state.detail = None
        _detail(collection, collection.get(photo_id))


def _filters(collection: Collection) -> None:
    session, view = st.session_state, collection.view()
    garments, spaces = view.vocabulary.garments, list(view.snapshot.manifest.spaces)
    terms = [*garments, *(f"{color} {garment}" for garment in garments for color in COLOR_NAMES)]

    def words(label: str, key: str, known: list[str], hint: str) -> None:
        # A value from a link, or typed in, must be among the options to be shown.
        options = list(dict.fromkeys([*known, *session[key]]))
        st.multiselect(
            label,
            options,
            key=key,
            placeholder=hint,
            accept_new_options=True,
            on_change=state.change,
            select_all=False,
            filter_mode="contains",
        )

    def one_of(label: str, key: str, options: list[str], hint: str) -> None:
        options = list(dict.fromkeys([*options, *filter(None, [session[key]])]))
        st.selectbox(label, options, None, key=key, placeholder=hint, on_change=state.change)

    if "siglip" in spaces or session.text:
        st.text_input(
            "Describe it",
            key="text",
            placeholder="e.g. floral summer dress",
            on_change=state.change,
        )
    columns = st.columns([3] * (3 if view.fields else 2) + [2], vertical_alignment="bottom")
    with columns[0]:
        words("With", "wearing", terms, "e.g. red coat")
    with columns[1]:
        words("Without", "without", terms, "e.g. hat")
    if view.fields:
        with columns[2]:
            words("Where", "where", view.suggested_conditions, "e.g. price<80")
    with columns[-1].popover("Refine", icon=":material/tune:", width="stretch"):
        if session.photos:
            words("This look, but with", "add", garments, "e.g. skirt")
            words("This look, but without", "drop", garments, "e.g. jacket")
            st.slider(
                "From any colours to these colours",
                0.0,
                1.0,
                step=0.05,
                key="color_weight",
                on_change=state.change,
            )
            one_of("Match one garment only", "garment", garments, "The whole outfit")
        else:
            st.caption("Choose a photo to change its outfit, or to match its colours.")
        if view.fields:
            one_of("One hit for each", "group_by", list(view.fields), "Photo")
        if len(spaces) > 1:
            one_of("Space", "space", spaces, "outfit")


def _results(collection: Collection, photos: list[QueryPhoto]) -> None:
    session, options = st.session_state, state.options()
    offset = (session.page - 1) * PAGE_SIZE
    hits = collection.search(photos, PAGE_SIZE + 1, **options | {"offset": offset})
    more, hits = len(hits) > PAGE_SIZE, hits[:PAGE_SIZE]
    ranked = bool(photos or session.text)
    if hits:
        what = "nearest first" if ranked else "surest first"
        st.caption(
            f"Photos {offset + 1:,} to {offset + len(hits):,}, {what}. Click one to search from it."
        )
        show_hits(hits, "hits", distances=ranked)
    else:
        widgets.notice("No photo matches. Try fewer filters.")
    with st.container(horizontal=True):
        for label, step, possible in (("Previous", -1, session.page > 1), ("Next", 1, more)):
            st.button(
                label,
                disabled=not possible,
                on_click=state.change,
                kwargs={"page": session.page + step},
            )
        st.space("stretch")
        if all(isinstance(shown.source, IndexedPhoto) for shown in session.photos):
            st.caption("This page's address restores the search.", width="content")
        st.download_button(
            "Download CSV",
            lambda: hits_as_csv(collection.search(photos, offset + PAGE_SIZE, **options)),
            "outfit-search.csv",
            "text/csv",
            help="Every hit up to the end of this page",
            icon=":material/download:",
            on_click="ignore",
            disabled=not hits,
        )


@st.dialog("Photo", width="medium")
def _detail(collection: Collection, hit: Hit) -> None:
    left, right = st.columns(2)
    with left:
        try:
            analysis = collection.analyse(hit.path)
            view = widgets.parsed_view(analysis.picture.with_detail(420), analysis.outfit)
            widgets.mount("parsed", "detail-photo", view | {"name": hit.name})
        except UnreadablePhotoError:
            widgets.notice("This photo has moved. Index its new folder to find it again.")
    with right:
        fields = [(name, "" if value is None else value) for name, value in hit.metadata.items()]
        widgets.text_table([("File", hit.path), ("Garments", hit.description), *fields])
        if st.button("Search from this photo", type="primary"):
            state.pick(hit.id)
            st.rerun()
        if st.session_state.photos and st.button("Add to the mood board"):
            state.show_photos([*st.session_state.photos, state.Shown(IndexedPhoto(hit.id))])
            st.rerun()
