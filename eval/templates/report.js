"use strict";
// Conversations are drawn a few at a time, as they scroll into view, so a large corpus opens at once.
const PAGE = 20;
const data = JSON.parse(document.getElementById("data").textContent);
const hues = new Map(data.hues);
const byId = (id) => document.getElementById(id);
let chosen = [];

function add(parent, tag, className, text) {
  const node = parent.appendChild(document.createElement(tag));
  if (className) node.className = className;
  if (text !== undefined) node.textContent = text;
  return node;
}

function colour(node, emotion) {
  if (hues.has(emotion)) {
    node.classList.add("felt");
    node.style.setProperty("--hue", hues.get(emotion));
  }
  return node;
}

function emotionsDiffer(conversation, at) {
  const [first, second] = conversation.sides.map((side) => side.emotions[at]);
  return Boolean(first && second && first !== second);
}

function hasError(conversation) {
  return conversation.sides.some((side) => side.pairs.some((pair) => pair[5]))
    || conversation.lines.some((_, at) => emotionsDiffer(conversation, at));
}

function drawWords(parent, text, causes) {
  let mark = null;
  let marking = null;
  text.split(" ").forEach((word, at) => {
    const emotion = causes.find(([, , , span]) => span && span[0] <= at && at < span[1])?.[1];
    (emotion && emotion === marking ? mark : parent).append(" ");
    if (emotion && emotion !== marking) mark = colour(add(parent, "mark"), emotion);
    (emotion ? mark : parent).append(word);
    marking = emotion;
  });
}

function drawSide(parent, conversation, side, title) {
  const box = add(parent, "div", "side");
  if (title) add(box, "h3", "", title);
  const lines = conversation.lines.map(([id, speaker, text], at) => {
    const own = side.pairs.filter((pair) => pair[0] === at);
    const emotion = side.emotions[at];
    const line = colour(add(box, "div", "line"), hues.has(emotion) ? emotion : own[0]?.[1]);
    add(line, "span", "id", id);
    if (conversation.pictures?.[at]) {
      Object.assign(add(line, "img"), {src: "data:image/jpeg;base64," + conversation.pictures[at], alt: "", width: 96, height: 54});
    }
    const words = add(line, "span", "words");
    if (speaker) add(words, "b", "", speaker + ":");
    drawWords(words, text, side.pairs.filter((pair) => pair[2] === at));
    const tags = add(line, "span", "tags");
    const wrong = emotionsDiffer(conversation, at);
    if (wrong || (hues.has(emotion) && !own.some((pair) => pair[1] === emotion))) {
      colour(add(tags, "span", wrong ? "tag wrong" : "tag", emotion), emotion);
    }
    for (const [, felt, cause, , chance, lacking] of own) {
      const label = `${felt} ← ${conversation.lines[cause][0]}` + (chance === null ? "" : ` · ${Math.round(100 * chance)}%`);
      colour(add(tags, "span", lacking ? "tag wrong" : "tag", label), felt);
    }
    return line;
  });
  return {box, lines, pairs: side.pairs};
}

function drawArcs({box, pairs}, middles) {
  const SVG = "http://www.w3.org/2000/svg";
  box.querySelector("svg")?.remove();
  const svg = box.appendChild(document.createElementNS(SVG, "svg"));
  const path = (shape, emotion, className) => {
    const node = colour(svg.appendChild(document.createElementNS(SVG, "path")), emotion);
    node.setAttribute("d", shape);
    if (className) node.classList.add(className);
  };
  for (const [at, emotion, cause, , , lacking] of pairs) {
    const [from, to] = [middles[cause] - 6, middles[at] + 4];
    const reach = Math.max(-10, 34 - 14 * Math.abs(at - cause));
    path(`M54 ${from} C${reach} ${from - 3} ${reach} ${to + 3} 49 ${to}`, emotion, lacking && "wrong");
    path(`M55 ${to} l-7 -4 v8 z`, emotion, "head");
  }
}

function align(sides) {
  for (const side of sides) for (const line of side.lines) line.style.minHeight = "";
  const heights = sides[0].lines.map((_, at) => Math.max(...sides.map((side) => side.lines[at].clientHeight)));
  for (const side of sides) side.lines.forEach((line, at) => { line.style.minHeight = `${heights[at] - 8}px`; });
  const middles = sides[0].lines.map((line) => line.offsetTop + line.offsetHeight / 2);
  for (const side of sides) drawArcs(side, middles);
}

let drawn = [];
function showMore() {
  for (const conversation of chosen.slice(drawn.length, drawn.length + PAGE)) {
    const article = add(byId("list"), "article");
    add(article, "h2", "", `Conversation ${conversation.id}`);
    const box = add(article, "div", "sides");
    const titles = conversation.sides.length > 1 ? ["Gold", "Predicted"] : [];
    drawn.push(conversation.sides.map((side, at) => drawSide(box, conversation, side, titles[at])));
    align(drawn.at(-1));
  }
  byId("more").hidden = drawn.length >= chosen.length;
}

function filter() {
  const [words, emotion] = [byId("search").value.toLowerCase(), byId("emotion").value];
  chosen = data.conversations.filter((conversation) =>
    (!byId("errors")?.checked || hasError(conversation))
    && (!emotion || conversation.sides.some((side) => side.emotions.includes(emotion) || side.pairs.some((pair) => pair[1] === emotion)))
    && (!words || conversation.id.toLowerCase() === words
      || conversation.lines.some(([, speaker, text]) => `${speaker}: ${text}`.toLowerCase().includes(words))));
  byId("count").textContent = `${chosen.length} of ${data.conversations.length} conversations`;
  byId("list").replaceChildren();
  drawn = [];
  showMore();
}

for (const name of hues.keys()) add(byId("emotion"), "option", "", name);
document.querySelector("nav").addEventListener("input", filter);
byId("more").addEventListener("click", showMore);
addEventListener("resize", () => drawn.forEach(align));
filter();
new IntersectionObserver((seen) => seen[0].isIntersecting && showMore(), {rootMargin: "600px"}).observe(byId("more"));
