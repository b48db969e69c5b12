"""Compare: one query, and each space's hits side by side."""

import streamlit as st

from retrieval import Collection
from retrieval.ui import query_panel, search_page, state

_HITS = 12
_ABOUT = {
    "outfit": "The outfit encoder: the garments worn",
    "vgg-fc7": "ImageNet VGG16: the whole photo",
    "siglip": "SigLIP: the whole photo",
}


def show(collection: Collection) -> None:
    spaces = list(collection.view().snapshot.manifest.spaces)
    left, right = st.columns([1, 3], gap="large")
    with left:
        photos = query_panel.show(collection)
    with right:
        if len(spaces) == 1:
            st.info(
                "This index has one space. To compare, add another: `outfit index --also vgg-fc7`"
            )
        if photos:
            for space, column in zip(spaces, st.columns(len(spaces), gap="medium"), strict=True):
                with column:
                    st.subheader(space, anchor=False)
                    st.caption(_ABOUT[space])
                    hits = collection.search(photos, _HITS, space=space, box=st.session_state.box)
                    search_page.show_hits(hits, f"hits-{space}")
        else:
            st.caption("Upload a photo or click one, to see what each space finds.")
            search_page.show_hits(collection.search(k=_HITS), "hits", distances=False)
    state.publish()
    search_page.show_detail_if_asked(collection)
