const controls = document.querySelector("form");

function filter() {
  const chosen = new FormData(controls);
  for (const element of document.querySelectorAll("[data-rule], [data-dataset], [data-noise]")) {
    element.hidden = [...chosen].some(
      ([name, value]) => value && name in element.dataset && element.dataset[name] !== value,
    );
  }
  const noise = chosen.get("noise");
  for (const block of document.querySelectorAll("[data-dataset]")) {
    const settings = [...block.querySelectorAll("[data-noise]")];
    if (settings.length && settings.every((each) => each.hidden)) block.hidden = true;
    if (noise) for (const each of block.querySelectorAll("details[data-noise]")) each.open = true;
  }
  // The mean is over every setting, so it would mislead beside one alone.
  for (const cell of document.querySelectorAll(".overall")) cell.hidden = Boolean(noise);
}

function sort(heading) {
  const table = heading.closest("table");
  const byName = heading.cellIndex === 0;
  const first = byName || heading.classList.contains("cost") ? "ascending" : "descending";
  const flipped = { ascending: "descending", descending: "ascending" };
  const order = flipped[heading.getAttribute("aria-sort")] ?? first;
  for (const each of table.tHead.rows[0].cells) each.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", order);
  const sign = order === "ascending" ? 1 : -1;
  const rows = [...table.tBodies[0].rows].sort((...pair) => {
    const cells = pair.map((row) => row.cells[heading.cellIndex]);
    if (byName) return sign * cells[0].textContent.localeCompare(cells[1].textContent, "en", { numeric: true });
    const [a, b] = cells.map((cell) => parseFloat(cell.dataset.value));
    return isNaN(a) || isNaN(b) ? isNaN(a) - isNaN(b) : sign * (a - b); // Gaps go last.
  });
  table.tBodies[0].append(...rows);
}

controls.addEventListener("change", filter);
for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => sort(button.parentElement));
}
window.addEventListener("pageshow", filter);
filter();
