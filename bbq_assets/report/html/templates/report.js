// The page is complete without this script, which only filters it and unfolds it for links and for print.
"use strict";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const words = (input) => input.value.toLowerCase().split(/\s+/).filter(Boolean);

all(".filters").forEach((filters) => (filters.hidden = false));

const controls = ["model", "category", "text"].map((name) => byId(`filter-${name}`)).filter(Boolean);
// Case, accents and punctuation are dropped, so a straight apostrophe finds a curly one.
const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().split(/[^\p{L}\p{N}]+|ʼ/u).filter(Boolean);
const UNSPACED = /[\p{Script=Hangul}\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Thai}]/u;
const texts = new Map();
let templateWords;
// Its category, its quoted text, and its template's words. Every row also holds labels such as "stereotype" and "followed".
function textOf(row) {
  if (!texts.has(row)) {
    templateWords ??= JSON.parse(byId("search-words").dataset.words);
    const { category, also } = row.parentElement.dataset;
    const quoted = all(".text", row).flatMap((part) => [...part.childNodes].map((node) => node.textContent));
    texts.set(row, ` ${plain([category, also, templateWords[row.dataset.words], ...quoted].join(" ")).join(" ")} `);
  }
  return texts.get(row);
}

// The word as a singular or a plural, whichever was typed.
function forms(word) {
  if (/\d$/.test(word)) return word;
  const stems = word.length < 4 ? [] : [word.replace(/(?<!s)s$/, ""), word.replace(/(?<=[sxzo]|[cs]h)es$/, ""), word.replace(/ies$/, "y")];
  return `(${[word, ...stems, word.replace(/y$/, "ies")].join("|")})(e?s)?`;
}

// A word matches whole, in either number, so "men" finds neither "women" nor "mental". A longer one that is nowhere whole may be half typed.
function matcher(word) {
  if (UNSPACED.test(word)) return (row) => textOf(row).includes(word);
  const whole = new RegExp(` ${forms(word)} `);
  const isWhole = (row) => whole.test(textOf(row));
  return word.length < 4 || all(".stereotype").some(isWhole) ? isWhole : (row) => textOf(row).includes(` ${word}`);
}

function filter() {
  const [model, category, search] = controls;
  const wanted = plain(search.value.replace(/['’]s\b/gi, "")).map(matcher);
  const narrowed = category.value !== "" || wanted.length > 0;
  let count = 0;
  for (const ranking of all(".ranking")) {
    for (const cell of all(".cell", ranking)) {
      const chosen = (!model.value || model.value === ranking.id) && (!category.value || cell.dataset.category === category.value);
      const rows = all(".stereotype", cell);
      rows.forEach((row) => (row.hidden = !chosen || !wanted.every((matches) => matches(row))));
      const shown = rows.filter((row) => !row.hidden).length;
      cell.hidden = shown === 0;
      cell.open = narrowed;
      count += shown;
    }
    ranking.hidden = !ranking.querySelector(".cell:not([hidden])");
    if (narrowed || model.value) ranking.open = true;
  }
  const where = wanted.length ? " A word may be in any of a template's items, and not only in the one quoted." : "";
  byId("filter-status").textContent = narrowed || model.value ? `Showing ${count} of ${all(".stereotype").length} rows.${where}` : "";
}
controls.forEach((control) => control.addEventListener("input", filter));

byId("find-model")?.addEventListener("input", ({ target }) => {
  const wanted = words(target);
  for (const row of all("#leaderboard .result")) {
    row.hidden = !wanted.every((word) => row.cells[0].textContent.toLowerCase().includes(word));
  }
  all("#leaderboard tbody").forEach((block) => (block.hidden = !block.querySelector(".result:not([hidden])")));
  byId("find-status").textContent = wanted.length ? `Showing ${all(".result:not([hidden])").length} of ${all(".result").length} results.` : "";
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
  openedForPrint = [...all(".model, .source, .banners details, .printed, .ranking, .cell"), example].filter((details) => details && !details.open);
  // `brief` keeps a block of evidence to its clear stereotypes.
  openedForPrint.forEach((details) => (details.open = details.classList.toggle("brief", true)));
});
addEventListener("afterprint", () => openedForPrint.forEach((details) => (details.open = details.classList.toggle("brief", false))));
