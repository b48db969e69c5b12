"""The annotator's page. The painting is in static/annotator*.js; this side loads and saves."""

import threading
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from retrieval import OutfitError
from retrieval.annotation.exchange import export_project
from retrieval.annotation.workbench import Item, Workbench
from retrieval.files import printable
from retrieval.photos.thumbnails import as_jpeg, data_address
from retrieval.taxonomy import palette
from retrieval.ui import widgets


@dataclass
class Tab:
    """One browser tab. Streamlit may run several of its messages at once, and in any order."""

    place: int
    saved: dict[str, Any] = field(default_factory=dict)
    error: str | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)

    def receive(self, message: dict[str, Any], bench: Workbench, item: Item) -> None:
        """Edits and a move to another photo come as one message, so that neither overtakes."""
        with self.lock:
            if message["serial"] <= self.saved.get("serial", 0):
                return  # a later message, which holds these edits too, has been applied
            try:
                if message["runs"] or message["confirm"]:
                    bench.paint(item, message["runs"], confirm=message["confirm"])
            except (OutfitError, OSError) as error:
                self.error = f"Not saved: {printable(error)}"
                return
            self.error, self.saved = None, {k: message[k] for k in ("sheet", "edit", "serial")}
            self.place = self.place if message["go"] is None else message["go"]


def show(bench: Workbench, queue: list[Item]) -> None:
    widgets.set_up_page("Annotate")
    names, asked = [printable(item.id) for item in queue], st.query_params.get("photo")
    tab = st.session_state.setdefault("tab", Tab(names.index(asked) if asked in names else 0))
    with tab.lock:  # before the mask is read, so that the mask holds all that `saved` claims
        place, saved, fault = tab.place % len(queue), tab.saved, tab.error
    item = queue[place]
    st.query_params["photo"] = names[place]
    confirmed = [bench.is_confirmed(other) for other in queue]
    data = {
        "photo": names[place],
        "place": place,
        "queue": list(zip(names, confirmed, strict=True)),
        "labels": list(zip(bench.labels, palette(bench.labels), strict=True)),
        "saved": saved,
        "error": fault,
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

    def receive(message: dict[str, Any]) -> None:
        tab.receive(message, bench, queue[names.index(message["photo"])])

    widgets.mount("annotator", "annotator", data, message=receive)
    st.download_button(
        "Export for js-segment-annotator",
        lambda: export_project(bench),
        "annotations.zip",
        icon=":material/download:",
        on_click="ignore",
        disabled=not any(confirmed),
    )
