// The controls decide which emotions are shown, which lines match, and so which conversations are listed.
const form = document.getElementById("controls");
const controls = form.elements;
let matches = [];
let counted = "";

function settings() {
  return {
    search: controls.search.value,
    emotion: controls.emotion.value,
    bar: Number(controls.bar?.value ?? 0),
    errors: controls.errors?.checked ?? false,
  };
}

function restore({search, emotion, bar, errors}) {
  controls.search.value = search;
  controls.emotion.value = emotion;
  if (controls.bar) controls.bar.value = bar;
  if (controls.errors) controls.errors.checked = errors;
  applyControls();
}

function passes(label, {emotion, bar, errors}) {
  return (!emotion || label.emotion === emotion) && label.probability >= bar && (!errors || label.wrong);
}

// A line shows all its labels if one passes, so that gold and prediction stay side by side.
function showLabels({labels, marks}, wanted) {
  const felt = new Set(labels.filter((label) => passes(label, wanted)).map((label) => label.line));
  const shown = new Set();
  for (const {line, key} of labels) {
    line.classList.toggle("felt", felt.has(line));
    if (felt.has(line)) shown.add(key);
  }
  for (const {mark, keys} of marks) mark.classList.toggle("shown", keys.some((key) => shown.has(key)));
  return felt;
}

// The lines that hold the words sought; or the first line, if only the conversation's name does.
function linesFound({name, lines}) {
  const found = lines.filter(({text}) => isFound(text));
  return (found.length || !isFound(name) ? found : lines.slice(0, 1)).map(({line}) => line);
}

function applyControls() {
  const wanted = settings();
  const byLabel = Boolean(wanted.emotion || wanted.errors);
  pattern = patternFor(wanted.search);
  const narrowed = byLabel || pattern !== null;
  document.body.classList.toggle("narrowed", narrowed);
  matches = conversations.flatMap((conversation) => {
    const felt = showLabels(conversation, wanted);
    const lines = pattern && (felt.size || !byLabel) ? linesFound(conversation) : [...felt];
    conversation.article.toggleAttribute("hidden", narrowed && lines.length === 0);
    return lines;
  });
  counted = describe(wanted);
  controls.status.value = counted;
  if (controls.percent) controls.percent.value = percent(wanted.bar);
  makeCurrent(null);
  markCauses(pinned);
}

function percent(share) {
  return `${Math.round(100 * share)}%`;
}

function describe({search, emotion, bar, errors}) {
  const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
  let sought = `${emotion || "an emotion"}${bar ? ` from ${percent(bar)}` : ""}`;
  if (errors) sought = emotion ? `an error in ${emotion}` : "an error";
  if (pattern) sought = `“${search.trim()}”`;
  const lines = `${count(matches.length, "line")} with ${sought}`;
  if (conversations.length === 1) return lines;
  const listed = conversations.filter(({article}) => !article.hidden).length;
  return `${lines}; ${listed.toLocaleString("en")} of ${count(conversations.length, "conversation")}`;
}

function stepThroughMatches(step) {
  if (!matches.length) return;
  const at = matches.indexOf(currentLine);
  const next = at < 0 && step < 0 ? matches.length - 1 : (at + step + matches.length) % matches.length;
  goTo(matches[next]);
  controls.status.value = `${next + 1} of ${counted}`;
}

function watchControls() {
  const changed = () => {
    applyControls();
    rememberSoon();
  };
  for (const input of form.querySelectorAll("input")) input.addEventListener("input", changed);
  controls.emotion.addEventListener("change", changed);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    stepThroughMatches(1);
  });
  controls.previous.addEventListener("click", () => stepThroughMatches(-1));
  controls.search.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !event.shiftKey) return;
    event.preventDefault();
    stepThroughMatches(-1);
  });
  form.hidden = false;
}
