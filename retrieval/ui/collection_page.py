"""Collection: what is in it, what was skipped, and indexing another folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import streamlit as st

from retrieval import Collection, OutfitError
from retrieval.collection import update_index
from retrieval.loopback import is_loopback
from retrieval.progress import Meter, Progress, Task
from retrieval.ui import widgets

_MOST_SKIPPED = 200


def show(collection: Collection) -> None:
    summary = collection.info()
    figures = {
        "Photos": f"{summary['photos']:,}",
        "Nothing worn": f"{summary['nothing_worn'] or 0:,}",
        "Skipped": f"{len(summary['skipped']):,}",
        "Index size": f"{summary['bytes'] / 1e6:,.1f} MB",
    }
    with st.container(horizontal=True):
        for label, figure in figures.items():
            st.metric(label, figure, border=True)
    for name in summary["damaged"]:
        widgets.notice(f"{name} is damaged. Run `outfit index` to repair it.")
    _indexing_form(collection.folder)
    garments, colors, outfits = collection.view().garments.counts()
    charts = {
        "Garments": garments.most_common(),
        "Colours": colors.most_common(),
        "Commonest outfits": [
            (" + ".join(names), count) for names, count in outfits.most_common(16)
        ],
    }
    for (title, counts), column in zip(charts.items(), st.columns(3, gap="large"), strict=True):
        with column:
            widgets.bars(title, counts)
    if skipped := summary["skipped"]:
        st.subheader("Skipped files", anchor=False)
        widgets.text_table([(entry["path"], entry["reason"]) for entry in skipped[:_MOST_SKIPPED]])
        if len(skipped) > _MOST_SKIPPED:
            st.caption("`outfit info` lists the rest.")
    st.subheader("About", anchor=False)
    about = [("Model", summary["model"]["name"]), ("Spaces", ", ".join(summary["spaces"]))]
    widgets.text_table([*about, *(("Folder", source) for source in summary["sources"])])


def show_first_steps(index: Path) -> None:
    st.header("There is no index yet", anchor=False)
    widgets.text_table([("Looked in", index.absolute())])
    st.write("Make one from a folder of photos, then reload this page:")
    st.code("outfit index path/to/photos", language="bash")
    _indexing_form(index)


def _indexing_form(index: Path) -> None:
    """It reads this computer's folders, so it is not offered to other computers."""
    if not is_loopback(st.get_option("server.address") or ""):
        return
    with st.form("indexing"), st.container(horizontal=True, vertical_alignment="bottom"):
        folder = st.text_input("Index a folder", placeholder="~/Pictures/looks").strip().strip('"')
        asked = st.form_submit_button("Index", type="primary")
    if outcome := st.session_state.pop("indexed", None):
        widgets.notice(outcome)
    if asked and folder:
        try:
            report = update_index(index, folder, _PageProgress())
        except OutfitError as error:
            return widgets.notice(error)
        away = "".join(
            f" {name} is missing or empty; its photos were kept." for name in report.unavailable
        )
        st.session_state.indexed = f"Done: {report.changes}.{away}"
        st.rerun()


class _PageProgress(Progress):
    @contextmanager
    def task(self, title: str, total: int, unit: str, done: int = 0) -> Iterator[Task]:
        bar = st.progress(0.0, title)
        yield Meter(
            total,
            unit,
            done,
            0.3,
            lambda n, text: bar.progress(min(1, n / total), f"{title}: {text}"),
        )
        bar.empty()
