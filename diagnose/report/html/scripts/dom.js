// Building blocks. Strings become text nodes, so nothing in the data is ever read as markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  setChildren(node, children);
  return node;
}

// Leaves out children that are false, null or empty, so that `condition && child` reads well.
function setChildren(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
}

function element(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function shape(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

// The wording marks names and code with backticks.
function prose(text) {
  return text.split("`").map((part, position) => (position % 2 ? element("code", {}, part) : part));
}

// Lets a long C++ name wrap between its parts.
function breakable(name) {
  return name.split(/(?<=::|<)/).map(part => [part, element("wbr")]);
}

function hex(address) {
  return address.toString(16).padStart(4, "0");
}

function clamp(value, lowest, highest) {
  return Math.max(lowest, Math.min(highest, value));
}

// A drag that selects text ends in a click, which must change nothing.
function isSelectingIn(node) {
  const selection = getSelection();
  return !selection.isCollapsed && node.contains(selection.anchorNode);
}

// Returns where a key leads in a sequence of `count` items, or null if it is no key for moving.
function movedByKey(event, position, count, pageSize) {
  if (event.altKey || event.ctrlKey || event.metaKey) return null;
  const targets = {
    ArrowUp: position - 1,
    ArrowDown: position + 1,
    PageUp: position - pageSize,
    PageDown: position + pageSize,
    Home: 0,
    End: count - 1,
  };
  if (!(event.key in targets) || count === 0) return null;
  event.preventDefault();
  return clamp(targets[event.key], 0, count - 1);
}

// Scrolls a box, and never the page around it, until `node` shows in it.
function revealIn(box, node) {
  const outer = box.getBoundingClientRect();
  const inner = node.getBoundingClientRect();
  const margin = 8;
  if (inner.top < outer.top || inner.height > outer.height) box.scrollTop += inner.top - outer.top - margin;
  else if (inner.bottom > outer.bottom) box.scrollTop += inner.bottom - outer.bottom + margin;
}
