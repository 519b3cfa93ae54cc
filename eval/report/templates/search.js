// Finding words, and highlighting them in the conversations that are in view.
const WORD = /[\p{L}\p{N}\p{M}]/u;
const inView = new Set();
let pattern = null;
let currentLine = null;

// Transcripts differ in case, in the spaces around punctuation, and in their quotation marks.
function patternFor(query) {
  const tokens = query.normalize().match(/[\p{L}\p{N}\p{M}]+|\S/gu);
  if (!tokens) return null;
  const parts = tokens.map((token, at) => {
    if (at === 0) return literal(token);
    const betweenWords = WORD.test(tokens[at - 1]) && WORD.test(token);
    return (betweenWords ? "[\\s\\p{P}]+" : "\\s*") + literal(token);
  });
  return new RegExp(parts.join(""), "giu");
}

function literal(token) {
  if ("'‘’".includes(token)) return "['‘’]";
  if ('"“”'.includes(token)) return '["“”]';
  return token.replace(/[\\^$.*+?()[\]|{}]/, "\\$&");
}

function isFound(text) {
  return text.search(pattern) >= 0;
}

// The text node and the offset in it of a position in an element's text.
function pointAt(element, position) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  let offset = position;
  while (offset > walker.nextNode().length) offset -= walker.currentNode.length;
  return [walker.currentNode, offset];
}

function* rangesIn(element) {
  for (const match of element.textContent.matchAll(pattern)) {
    const [startContainer, startOffset] = pointAt(element, match.index);
    const [endContainer, endOffset] = pointAt(element, match.index + match[0].length);
    yield new StaticRange({startContainer, startOffset, endContainer, endOffset});
  }
}

function highlight() {
  if (!CSS.highlights) return;
  const [found, current] = [new Highlight(), new Highlight()];
  for (const article of pattern ? inView : []) {
    for (const element of article.querySelectorAll(".name, .said")) {
      const kind = element.parentElement === currentLine ? current : found;
      for (const range of rangesIn(element)) kind.add(range);
    }
  }
  CSS.highlights.set("found", found);
  CSS.highlights.set("current", current);
}

function makeCurrent(line) {
  currentLine?.classList.remove("current");
  currentLine = line;
  line?.classList.add("current");
  highlight();
}

function watchView() {
  const observer = new IntersectionObserver((entries) => {
    for (const {target, isIntersecting} of entries) {
      if (isIntersecting) inView.add(target);
      else inView.delete(target);
    }
    highlight();
  }, {rootMargin: "100% 0px"});
  for (const {article} of conversations) observer.observe(article);
}
