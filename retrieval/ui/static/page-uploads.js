// Photos that are chosen, pasted or dropped are uploaded, and their keys go into the address.
function acceptPhotos(page) {
  async function upload(files, base) {
    const { upload: newSearch, mostPhotos, mostBytes } = page.find(".main").dataset;
    const address = new URL(base ?? newSearch, location);
    const refusals = files.length > mostPhotos ? [`Only the first ${mostPhotos} photos are used.`] : [];
    const refuse = (message) => refusals.push(message);
    let uploaded = false;
    page.content.ariaBusy = "true";
    for (const file of files.slice(0, mostPhotos)) {
      // One byte past the limit is enough to be refused, and is sent at once.
      const options = { method: "POST", body: file.slice(0, +mostBytes + 1) };
      const response = await page.ask(`./api/upload?${new URLSearchParams({ name: file.name })}`, options, refuse);
      if (response) address.searchParams.append("photo", await response.text());
      uploaded ||= Boolean(response);
    }
    page.content.ariaBusy = null;
    if (uploaded) page.go(address);
    page.say(refusals, "alert");
  }

  function receive(event, { files }) {
    if (!files.length) return;
    event.preventDefault();
    upload([...files]);
  }

  page.root.addEventListener("change", ({ target }) => {
    if (target.type !== "file") return;
    upload([...target.files], target.dataset.base);
    target.value = "";
  });
  addEventListener("paste", (event) => receive(event, event.clipboardData));
  addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
  addEventListener("drop", (event) => receive(event, event.dataTransfer));
}
