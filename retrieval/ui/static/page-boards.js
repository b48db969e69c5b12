// Dragging an item's picture onto another item does what its arrow buttons do.
function allowReordering(page) {
  let dragged = null;
  const itemAt = (event) => event.target.closest?.("[data-place]");
  page.root.addEventListener("dragstart", (event) => (dragged = itemAt(event)));
  page.root.addEventListener("dragend", () => (dragged = null));
  page.root.addEventListener("dragover", (event) => dragged && itemAt(event) && event.preventDefault());
  page.root.addEventListener("drop", (event) => {
    if (!dragged) return;
    event.preventDefault();
    event.stopPropagation(); // or the picture would be taken for an upload
    const form = dragged.querySelector("form.item-actions");
    if (itemAt(event)) page.post(form.getAttribute("action"), [...new FormData(form), ["place", itemAt(event).dataset.place]]);
  });
}
