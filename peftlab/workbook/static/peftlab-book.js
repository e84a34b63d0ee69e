// Each widget shows the picture that was drawn for the present positions of its controls.
for (const widget of document.querySelectorAll("form.widget")) {
  const controls = [...widget.querySelectorAll("input, select")];
  const descriptions = JSON.parse(widget.dataset.descriptions);
  const picture = widget.querySelector("img");

  const position = (control) => {
    if (control.type === "checkbox") return Number(control.checked);
    return control.type === "range" ? control.valueAsNumber : control.selectedIndex;
  };

  const update = () => {
    for (const slider of controls.filter((control) => control.type === "range")) {
      const text = JSON.parse(slider.dataset.texts)[position(slider)];
      slider.setAttribute("aria-valuetext", text);
      slider.nextElementSibling.textContent = text;
    }
    const key = controls.map(position).join("-");
    picture.src = `${widget.dataset.folder}/${key}.png`;
    picture.alt = descriptions[key];
  };

  widget.addEventListener("input", update);
  update();
}
