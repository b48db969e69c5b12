"""The annotator's server on a thread, with faults to order, and its page under a real pointer."""

import asyncio
import base64
import io
import re
import socket
import threading

import numpy as np
import uvicorn
from PIL import Image
from playwright.sync_api import expect

from retrieval import Parser
from retrieval.annotation.session import Session, open_set
from retrieval.taxonomy import palette
from retrieval.ui.annotator import create_app
from tests.serving import until

LABELS = ("background", "left", "right", "strap")


class Server:
    """It shows the photos in the order of their names."""

    def __init__(self, folder):
        self.folder, self.port, self.running, self.saves = folder, 0, None, 0
        self.delay = lambda path: 0  # seconds, before and again after a request is served
        self.loses_answer = lambda: False

    def start(self, photos="photos", out="set", labels=LABELS):
        self.stop()
        self.labels, self.out, parser = labels, self.folder / out, Parser()
        (self.folder / "labels.txt").write_text("\n".join(labels))
        annotations, items = open_set(
            self.folder / photos, self.out, self.folder / "labels.txt", parser
        )
        self.app = create_app(Session(annotations, items, parser))
        listener = socket.create_server(("127.0.0.1", self.port))
        self.port = listener.getsockname()[1]
        self.address = f"http://127.0.0.1:{self.port}"
        self.running = uvicorn.Server(uvicorn.Config(self, lifespan="off", log_level="critical"))
        self.thread = threading.Thread(target=self.running.run, args=[[listener]])
        self.thread.start()
        until(lambda: self.running.started)

    def stop(self):
        if self.running:
            self.running.should_exit = True
            self.thread.join()
            self.running = None

    async def __call__(self, scope, receive, send):
        is_save, answer = scope["path"] == "/edits", []
        self.saves += is_save

        async def keep(message):
            answer.append(message)

        await asyncio.sleep(self.delay(scope["path"]))
        await self.app(scope, receive, keep)
        await asyncio.sleep(self.delay(scope["path"]))
        for message in answer[:1] if is_save and self.loses_answer() else answer:
            await send(message)  # without its body, the connection is cut

    def file(self, name):
        path = self.out / "masks" / f"{name}.png"
        return np.asarray(Image.open(path)) if path.exists() else None


class Annotator:
    """Points are shares of the photo's width and height."""

    def __init__(self, page, server):
        self.page, self.server, self.press = page, server, page.keyboard.press
        self.wait_for_photo()

    def wait_for_photo(self):
        expect(self.page.locator(".detail")).to_contain_text("superpixels in")
        self.box = self.page.locator(".tint").bounding_box()

    @property
    def name(self):
        return self.page.get_by_label("Photo").input_value()

    def at(self, x, y):
        self.box = box = self.page.locator(".tint").bounding_box() or self.box
        return box["x"] + x * box["width"], box["y"] + y * box["height"]

    def use(self, key, label):
        self.press(key)
        self.page.locator(".palette").get_by_text(label, exact=True).click()

    def hold(self, start, end):
        self.page.mouse.move(*self.at(*start))
        self.page.mouse.down()
        self.page.mouse.move(*self.at(*end), steps=2)

    def drag(self, start, end):
        self.hold(start, end)
        self.page.mouse.up()

    def click(self, x, y, **options):
        self.page.mouse.click(*self.at(x, y), **options)

    def says(self, text, where=".status"):
        expect(self.page.locator(where)).to_contain_text(text)

    def saved(self):
        self.says(re.compile("^(Saved|Not confirmed)"))
        return self.server.file(self.name)

    def screen(self):
        """The class that each pixel of the overlay is drawn as."""
        address = self.page.locator(".tint").evaluate("canvas => canvas.toDataURL()")
        drawn = Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2])))
        codes = np.asarray(drawn.convert("RGBA")).view(np.uint32)[..., 0]
        classes = np.where(codes == 0, 0, 255).astype(np.uint8)
        for number, color in list(enumerate(palette(self.server.labels)))[1:]:
            classes[codes == np.uint8([*color, 255]).view(np.uint32)] = number
        return classes
