import pytest
import streamlit as st
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect
from streamlit import net_util
from streamlit.runtime import Runtime

from retrieval.ui.guard import GUARD


def nothing():
    pass


@pytest.mark.parametrize(("middleware", "expected"), [(GUARD, 0), ([], 2)])
def test_a_foreign_origin_is_refused_without_an_address_lookup(monkeypatch, middleware, expected):
    """Without the guard both lookups are made, which shows that the mocks would see them."""
    lookups = []
    for name in ("get_internal_ip", "get_external_ip"):
        monkeypatch.setattr(net_util, name, lambda: lookups.append(1))
    monkeypatch.setattr(Runtime, "_instance", None)
    app = st.App(nothing, middleware=middleware)
    with TestClient(app, base_url="http://127.0.0.1") as client:
        for_others = {"origin": "https://elsewhere.example"}
        with (
            pytest.raises(WebSocketDisconnect),
            client.websocket_connect("ws://127.0.0.1/_stcore/stream", headers=for_others),
        ):
            pass
        assert client.get("/_stcore/health", headers={"origin": "http://127.0.0.1"}).is_success
    assert len(lookups) == expected
