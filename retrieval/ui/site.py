"""The app: Streamlit runs its pages, and serves their pictures, downloads and forms beside them."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import streamlit as st
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount

from retrieval import OutfitError, SearchWarning
from retrieval.errors import NoIndexError
from retrieval.ui import (
    actions,
    boards_page,
    collection_page,
    compare_page,
    downloads,
    search_page,
    widgets,
)
from retrieval.ui.address import Address
from retrieval.ui.background import StillWorkingError
from retrieval.ui.details import details
from retrieval.ui.rendering import render
from retrieval.ui.routing import form_route
from retrieval.ui.workspace import Workspace

# By path: the page's name, which is also its template's, and what fills that.
PAGES: dict[str, tuple[str, Callable[[Workspace, Address], dict[str, Any]]]] = {
    "": ("search", search_page.context),
    "boards": ("boards", boards_page.context),
    "collection": ("collection", collection_page.context),
    "compare": ("compare", compare_page.context),
}


class Site:
    def __init__(self, index: Path) -> None:
        warnings.simplefilter("ignore", SearchWarning)  # the pages show these notes
        self.workspace = Workspace(index)
        routes = [*downloads.routes(self.workspace), *actions.routes(self.workspace)]
        routes.append(form_route("/page", "POST", self._page))
        base = st.get_option("server.baseUrlPath").strip("/")
        self.routes = [Mount(f"/{base}/api" if base else "/api", routes=routes)]

    def show(self) -> None:
        """One run of the script. The component is outside the pages, so it outlives them."""
        pages = [
            st.Page(lambda: None, title=name.title(), url_path=name, default=not path)
            for path, (name, _) in PAGES.items()
        ]
        chosen, parameters = st.navigation(pages, position="hidden"), st.query_params
        widgets.set_up_page(f"{chosen.title} \u00b7 Outfit search")
        pairs = [(name, text) for name in parameters for text in parameters.get_all(name) if text]
        address = Address(chosen.url_path, tuple(pairs))
        widgets.mount("page", self._update(address))

    def _page(self, asked: Address) -> Response:
        """Within one page, the browser asks here, which is quicker than a script's run."""
        address = Address.parse(asked.get("address"))
        if address.path not in PAGES:
            raise OutfitError(f"There is no page '{address.path}'. Reload the app.")
        return JSONResponse(self._update(address), headers={"Cache-Control": "no-store"})

    def _update(self, address: Address) -> dict[str, Any]:
        """Stamped first, so that a slow page cannot replace one that was asked for later."""
        return widgets.stamp() | {"html": self.html(address), "address": str(address)}

    def html(self, address: Address) -> str:
        workspace, (name, context) = self.workspace, PAGES[address.path]
        frame = {"workspace": workspace, "address": address}
        try:
            collection = workspace.collection
            filled = frame | {
                "collection": collection,
                "choices": collection.choices(),
                "boards": list(collection.boards),
                "details": details(workspace, address),
            }
            return render(name, filled | context(workspace, address))
        except StillWorkingError:
            return render("waiting", frame)
        except NoIndexError:
            return render("first_steps", frame)
        except OutfitError as error:
            return render("refusal", frame | {"message": error.message})
