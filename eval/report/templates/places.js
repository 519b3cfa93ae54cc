// Following links within the page. Each entry of the history holds its controls, so that Back restores them.
const DEFAULTS = settings();
const REMEMBER_AFTER = 150; // ms; browsers limit how often the history may be written
let remembering = null;

function targetOf(link) {
  return document.getElementById(link.hash.slice(1));
}

function remember() {
  clearTimeout(remembering);
  history.replaceState(settings(), "");
}

function rememberSoon() {
  clearTimeout(remembering);
  remembering = setTimeout(remember, REMEMBER_AFTER);
}

function goTo(line) {
  makeCurrent(line);
  line.scrollIntoView({block: "center"});
}

// The summary counts everything, so a link from it first clears the controls, which might hide what it leads to.
function follow(link) {
  const line = targetOf(link);
  remember();
  history.pushState(null, "", link.hash);
  if (link.closest(".summary")) restore(DEFAULTS);
  remember();
  goTo(line);
  if (link.closest(".label")) return;
  line.tabIndex = -1;
  line.focus({preventScroll: true});
  pin(document.getElementById(link.dataset.felt)?.querySelector(".label"));
}

function watchPlaces() {
  addEventListener("click", (event) => {
    const link = event.target.closest('a[href^="#"]');
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    follow(link);
  });
  addEventListener("popstate", () => {
    clearTimeout(remembering);
    restore(history.state ?? DEFAULTS);
  });
  addEventListener("beforeunload", remember);
}
