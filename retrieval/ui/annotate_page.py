"""The annotator's page. The painting is in static/annotator*.js; this side loads and saves."""

from typing import Any

import streamlit as st

from retrieval import OutfitError
from retrieval.annotation.exchange import export_project
from retrieval.annotation.workbench import Item, Workbench
from retrieval.files import printable
from retrieval.parsing.labels import palette
from retrieval.photos.thumbnails import as_jpeg, data_address
from retrieval.ui import widgets


def show(bench: Workbench, queue: list[Item]) -> None:
    widgets.set_up_page("Annotate")
    session, names = st.session_state, [printable(item.id) for item in queue]
    if "place" not in session:
        asked = st.query_params.get("photo")
        session.update(place=names.index(asked) if asked in names else 0, saved={}, error=None)

    def receive(message: dict[str, Any]) -> None:
        """Edits and a move to another photo come as one message, so that neither overtakes."""
        item = queue[names.index(message["photo"])]
        try:
            if message["runs"] or message["confirm"]:
                bench.paint(item, message["runs"], confirm=message["confirm"])
        except (OutfitError, OSError) as error:
            session.error = f"Not saved: {printable(error)}"
            return
        session.update(error=None, saved={key: message[key] for key in ("sheet", "edit", "serial")})
        if message["go"] is not None:
            session.place = message["go"] % len(queue)

    item = queue[session.place]
    st.query_params["photo"] = names[session.place]
    confirmed = [bench.is_confirmed(other) for other in queue]
    data = {
        "photo": names[session.place],
        "place": session.place,
        "queue": list(zip(names, confirmed, strict=True)),
        "labels": list(zip(bench.labels, palette(bench.labels), strict=True)),
        "saved": session.saved,
        "error": session.error,
    }
    try:
        image = bench.working_photo(item)[0]
        data |= {
            "image": data_address(as_jpeg(image, 92)),
            "size": image.size,
            "runs": bench.working_runs(item),
        }
    except OutfitError as error:  # the other photos can still be reached
        data |= {"image": None, "size": (1, 1), "runs": [], "error": printable(error)}
    widgets.mount("annotator", "annotator", data, message=receive)
    st.download_button(
        "Export for js-segment-annotator",
        lambda: export_project(bench),
        "annotations.zip",
        icon=":material/download:",
        on_click="ignore",
        disabled=not any(confirmed),
    )
