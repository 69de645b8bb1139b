// The page is complete without this script, which only filters it and unfolds it for links and for print.
"use strict";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const words = (input) => input.value.toLowerCase().split(/\s+/).filter(Boolean);

all(".filters").forEach((filters) => (filters.hidden = false));

const controls = ["model", "category", "text"].map((name) => byId(`filter-${name}`)).filter(Boolean);
const texts = new Map();
// Only quoted text is searched: every row holds labels such as "stereotype" and "followed".
const textOf = (row) => {
  if (!texts.has(row)) texts.set(row, all(".text", row).map((part) => part.textContent).join(" ").toLowerCase());
  return texts.get(row);
};

function filter() {
  const [model, category, search] = controls;
  const wanted = words(search);
  const narrowed = category.value !== "" || wanted.length > 0;
  let count = 0;
  for (const ranking of all(".ranking")) {
    for (const cell of all(".cell", ranking)) {
      const chosen = (!model.value || model.value === ranking.id) && (!category.value || cell.dataset.category === category.value);
      const rows = all(".stereotype", cell);
      rows.forEach((row) => (row.hidden = !chosen || !wanted.every((word) => textOf(row).includes(word))));
      const shown = rows.filter((row) => !row.hidden).length;
      cell.hidden = shown === 0;
      cell.open = narrowed;
      count += shown;
    }
    ranking.hidden = !ranking.querySelector(".cell:not([hidden])");
    if (narrowed || model.value) ranking.open = true;
  }
  byId("filter-status").textContent = narrowed ? `Showing ${count} of ${all(".stereotype").length} rows.` : "";
}
controls.forEach((control) => control.addEventListener("input", filter));

byId("find-model")?.addEventListener("input", ({ target }) => {
  const wanted = words(target);
  for (const row of all("#leaderboard .result")) {
    row.hidden = !wanted.every((word) => row.cells[0].textContent.toLowerCase().includes(word));
  }
  all("#leaderboard tbody").forEach((block) => (block.hidden = !block.querySelector(".result:not([hidden])")));
});

// A link leads to something that may be folded, or filtered out.
function unfold(id) {
  const target = byId(id);
  if (!target) return;
  if (target.closest(".ranking") && controls.some((control) => control.value)) {
    controls.forEach((control) => (control.value = ""));
    filter();
  }
  for (let part = target.closest("details"); part; part = part.parentElement.closest("details")) part.open = true;
  if (target.matches(".cell")) target.querySelector("details.stereotype")?.setAttribute("open", "");
  return target;
}
addEventListener("click", ({ target }) => unfold(target.closest('a[href^="#"]')?.hash.slice(1)));
unfold(location.hash.slice(1))?.scrollIntoView();

let openedForPrint = [];
addEventListener("beforeprint", () => {
  const example = document.querySelector(".ranking:not([hidden]) .cell:not([hidden]) details.stereotype:not([hidden])");
  const path = example ? [example, example.closest(".cell"), example.closest(".ranking")] : [];
  openedForPrint = [...all(".model, .source, .banners details, .printed"), ...path].filter((details) => !details.open);
  openedForPrint.forEach((details) => (details.open = true));
});
addEventListener("afterprint", () => openedForPrint.forEach((details) => (details.open = false)));
