// What the controls need of each conversation, read from the page once so that each keystroke stays quick.
function readLabel(label) {
  return {
    line: label.closest(".line"),
    key: label.getAttribute("data-key"),
    emotion: label.getAttribute("data-emotion"),
    probability: Number(label.getAttribute("data-probability") ?? 1),
    wrong: label.matches(".wrong"),
  };
}

function readConversation(article) {
  const each = (selector, read) => Array.from(article.querySelectorAll(selector), read);
  return {
    article,
    name: article.querySelector(".name").textContent,
    lines: each(".said", (said) => ({line: said.parentElement, text: said.textContent})),
    labels: each(".label", readLabel),
    marks: each("mark", (mark) => ({mark, keys: mark.getAttribute("data-keys").split(" ")})),
  };
}

const conversations = Array.from(document.querySelectorAll("article"), readConversation);
