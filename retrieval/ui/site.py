"""The app's frame: its pages, and the one open collection that they share."""

from collections.abc import Callable
from pathlib import Path

import streamlit as st

from retrieval import Collection, OutfitError
from retrieval.storage.manifest import NoIndexError
from retrieval.ui import collection_page, compare_page, search_page, state, widgets


@st.cache_resource(show_spinner=False)
def _open(index: Path) -> Collection:
    return Collection.open(index)


def show(index: Path) -> None:
    widgets.set_up_page("Outfit search")
    state.restore()

    def page(draw: Callable[[Collection], None], title: str, icon: str) -> st.Page:
        def run() -> None:
            try:
                draw(_open(index))
            except NoIndexError:
                collection_page.show_first_steps(index)
            except OutfitError as error:
                widgets.notice(error)

        return st.Page(run, title=title, icon=f":material/{icon}:", url_path=title.lower())

    pages = [
        page(search_page.show, "Search", "search"),
        page(collection_page.show, "Collection", "photo_library"),
        page(compare_page.show, "Compare", "compare"),
    ]
    st.navigation(pages, position="top").run()
