// Pointing at, tapping or focusing an emotion marks its causes, and no others.
const MARKS = ["active", "pointing", "marked", "bracket", "joined", "target", "first", "last"];
let decorated = [];
let pinned = null; // the label that stays marked when the pointer is on no other

function decorate(element, ...classes) {
  element.classList.add(...classes);
  decorated.push(element);
}

function drawBracket(line, causes) {
  const lines = [...line.parentElement.children];
  const positions = [line, ...causes].map((end) => lines.indexOf(end));
  const covered = lines.slice(Math.min(...positions), Math.max(...positions) + 1);
  if (covered.length === 1) return;
  for (const between of covered) decorate(between, "bracket");
  for (const cause of causes) decorate(cause, "joined");
  decorate(line, "joined", "target");
  decorate(covered[0], "first");
  decorate(covered.at(-1), "last");
}

function markCauses(label) {
  for (const element of decorated) element.classList.remove(...MARKS);
  decorated = [];
  if (!label?.closest(".felt")) return;
  const list = label.closest("ol");
  list.style.setProperty("--hue", label.style.getPropertyValue("--hue"));
  decorate(list, "pointing");
  decorate(label, "active");
  for (const mark of list.querySelectorAll(`mark[data-keys~="${label.dataset.key}"]`)) decorate(mark, "marked");
  drawBracket(label.closest(".line"), [...label.querySelectorAll(".cause")].map(targetOf));
}

function pin(label) {
  pinned = label;
  markCauses(label);
}

function watchLabels() {
  const labelAt = (event) => event.target.closest?.(".label");
  addEventListener("pointerover", (event) => markCauses(labelAt(event) ?? pinned));
  addEventListener("focusin", (event) => pin(labelAt(event)));
  // On the way down, so that a link which is then followed can pin the label that it leads to.
  addEventListener("click", (event) => pin(labelAt(event)), {capture: true});
  addEventListener("keydown", (event) => event.key === "Escape" && pin(null));
  document.getElementById("hint").hidden = false;
}
