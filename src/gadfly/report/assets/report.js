"use strict";
const byId = (id) => document.getElementById(id);

const PRINTED_WIDTH = 680;
const PRINTED_CURVE_WIDTH = 205;

for (const element of document.querySelectorAll(".figure")) {
  const { data, layout } = JSON.parse(element.nextElementSibling.textContent);
  if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false; // A finger must still scroll the page.
  if (element.clientWidth < 500) for (const name of layout.annotations ?? []) name.text = name.text.split(" ")[0];
  Plotly.newPlot(element, data, layout, { displayModeBar: false, responsive: true, showTips: false });
  addEventListener("beforeprint", () => Plotly.relayout(element, { width: element.closest(".curves") ? PRINTED_CURVE_WIDTH : PRINTED_WIDTH, height: element.clientHeight }));
  addEventListener("afterprint", () => Plotly.relayout(element, { width: null, height: null, autosize: true }));
}

if (byId("map")) {
  const traces = byId("map").data.map(({ hovertext, meta }) => ({ hovertext, meta }));
  byId("map-text").checked = false; // A browser would bring the tick back after a reload.
  byId("map-text").addEventListener("input", ({ target }) => {
    const hovertext = traces.map((trace) => trace.hovertext.map((text, at) => (target.checked && trace.meta[at]) || text));
    Plotly.restyle("map", { hovertext });
  });
}

if (byId("failures")) {
  const failures = [...byId("failures").children].map((element) => ({
    element,
    text: [...element.querySelectorAll(".text")].map((part) => part.textContent).join("\n").toLowerCase(),
  }));
  const filter = () => {
    const words = byId("search").value.toLowerCase().split(/\s+/);
    for (const { element, text } of failures) {
      element.hidden =
        !words.every((word) => text.includes(word)) ||
        ["run", "verdict"].some((id) => !["", element.dataset[id]].includes(byId(id).value)) ||
        (byId("distinct").checked && !("distinct" in element.dataset));
    }
    const matching = failures.filter(({ element }) => !element.hidden).length;
    byId("count").textContent = `${matching} of ${failures.length} listed. Click one to read it.`;
  };
  for (const id of ["search", "run", "verdict", "distinct"]) byId(id).addEventListener("input", filter);
  filter();

  let open = false;
  byId("toggle").addEventListener("click", () => {
    open = !open;
    for (const { element } of failures) element.open = open && !element.hidden;
    byId("toggle").textContent = open ? "Close all" : "Open all";
  });
}
