"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const ROW = 19, LISTED = 200, PLOT_COLUMNS = 800;
const [header, nav, main] = ["header", "nav", "main"].map(name => document.querySelector(name));

// Strings become text nodes, so nothing in the data is ever read as markup.
function make(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.flat().filter(child => child || child === 0));
  return node;
}
function button(className, action, ...children) {
  return Object.assign(make("button", className, ...children), { onclick: action });
}
function shape(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}
const prose = text => text.split("`").map((part, i) => (i % 2 ? make("code", "", part) : part));
const hex = (value, digits) => value.toString(16).padStart(digits, "0");
const padded = (value, width) => String(value ?? "").padStart(width);

// Draws only the rows in view, so a function of 200,000 instructions scrolls like a short one.
function pane(id, count, drawRow) {
  const filler = make("div"), node = make("div", "pane", filler);
  Object.assign(node, { id, tabIndex: 0 });
  filler.style.height = `${count * ROW}px`;
  node.draw = () => {
    const first = Math.floor(node.scrollTop / ROW), rows = [];
    for (let i = first; i < Math.min(count, first + 30); i++) {
      rows.push(drawRow(i));
      rows.at(-1).style.top = `${i * ROW}px`;
    }
    filler.replaceChildren(...rows);
  };
  node.reveal = i => {
    const isHidden = i * ROW < node.scrollTop || (i + 1) * ROW > node.scrollTop + node.clientHeight;
    if (i >= 0 && isHidden) node.scrollTop = i * ROW - node.clientHeight / 3;
    node.draw();
  };
  node.onscroll = node.draw;
  return node;
}

function plot(fn, pick) {
  const { live, limit, owner, calls } = fn.code, count = live.length;
  const top = live.reduce((a, b) => Math.max(a, b), limit) * 1.08, step = Math.ceil(count / PLOT_COLUMNS);
  const svg = shape("svg", { viewBox: `0 0 ${count} 100`, preserveAspectRatio: "none", role: "img", "aria-label": "live registers" });
  const y = value => 86 - (86 * value) / top;
  let path = "M0 86";
  for (let i = 0; i < count; i += step) path += `V${y(Math.max(...live.slice(i, i + step)))}H${Math.min(count, i + step)}`;
  svg.append(shape("path", { d: `${path}V86Z`, class: "curve" }), shape("path", { d: `M0 ${y(limit)}H${count}`, class: "limit" }));
  const ticks = { "": calls.map(i => `M${i + 0.5} 76V86`).join("") };
  for (const [i, number] of Object.entries(owner)) {
    const cause = fn.findings[number].cause;
    ticks[cause] = `${ticks[cause] || ""}M${+i + 0.5} 89V99`;
  }
  for (const [cause, d] of Object.entries(ticks)) svg.append(shape("path", { d, class: `tick ${cause}` }));
  svg.cursor = svg.appendChild(shape("path", { class: "cursor" }));
  svg.onclick = event => {
    const box = svg.getBoundingClientRect();
    pick(Math.min(count - 1, Math.floor(((event.clientX - box.left) / box.width) * count)));
  };
  return svg;
}

function codeView(fn) {
  const { source, row, owner, address, text, live, limit } = fn.code;
  const rowOf = place => source.findIndex(([file, line]) => place && file === place[0] && line === place[1]);
  const causeOfRow = new Map(Object.entries(owner).map(([i, number]) => [row[i], fn.findings[number].cause]));
  for (const finding of [...fn.findings].reverse()) causeOfRow.set(rowOf(finding.place), finding.cause);
  let pickedRow = -1, pickedInstruction = -1;
  const heading = make("h3");
  const line = (className, action, gutter, content) =>
    Object.assign(make("div", `row ${className}`, make("span", "soft", gutter), content), { onclick: action });
  const sourcePane = pane("source", source.length, i => line(
    `${causeOfRow.get(i) || ""} ${i === pickedRow ? "picked" : ""}`,
    () => pickRow(i), `${padded(source[i][3], 4)}${padded(source[i][1], 6)}  `, source[i][2]));
  const sassPane = pane("sass", text.length, i => line(
    `${fn.findings[owner[i]]?.cause || ""} ${i === pickedInstruction || (pickedRow >= 0 && row[i] === pickedRow) ? "picked" : ""}`,
    () => pick(i), `${padded(live[i], 4)}  ${hex(address[i], 4)}  `, text[i]));
  const svg = plot(fn, i => pick(i));

  function pick(instruction, sourceRow = row[instruction]) {
    [pickedInstruction, pickedRow] = [instruction, sourceRow];
    const place = source[sourceRow] ? ` · ${source[sourceRow][0]}:${source[sourceRow][1]}` : "";
    heading.replaceChildren(source.length ? "Source and SASS" : "SASS", " (first column: live registers)", make("code", "", place));
    heading.lastChild.style.textTransform = "none";
    svg.cursor.setAttribute("d", instruction >= 0 ? `M${instruction + 0.5} 0V100` : "");
    sourcePane.reveal(sourceRow);
    sassPane.reveal(instruction);
  }
  function pickRow(i) {
    const access = Object.keys(owner).find(instruction => row[instruction] === i);
    pick(access === undefined ? row.indexOf(i) : +access, i);
  }
  function pickFinding(number) {
    const sourceRow = rowOf(fn.findings[number].place), own = Object.keys(owner).filter(i => owner[i] === number);
    pick(+(own.find(i => row[i] === sourceRow) ?? own[0] ?? -1), sourceRow);
  }
  const nodes = [
    make("h3", "", `Live registers against the ${limit} allocated; ticks mark calls, and below them local accesses`), svg,
    heading, make("div", "panes", source.length > 0 && sourcePane, sassPane),
  ];
  return { nodes, pickFinding, heading };
}

function card(finding, showCode) {
  const place = finding.place ? `${finding.place[0]}:${finding.place[1]}` : "";
  const fixes = finding.fixes.map(([summary, verified, result]) =>
    make("p", "", make("b", "", "help: "), prose(summary), result && make("span", verified ? "good" : "soft", ` [${result}]`)));
  const lesson = data.lessons[finding.reason].map(([title, text]) => make("p", "", make("b", "", `${title}: `), prose(text)));
  return make("article", `${finding.cause} ${finding.harmless ? "harmless" : ""}`,
    make("p", "", finding.change && make("b", "", `${finding.change}: `),
      make("span", "tag", `${finding.cause}[${finding.reason}] `), make("b", "", prose(finding.message))),
    make("p", "", showCode ? button("link", showCode, place || "show in SASS") : make("span", "soft", `${place} `),
      finding.line && make("span", "soft", prose(finding.label))),
    finding.line && make("p", "line", finding.line[0], make("mark", "", finding.line[1]), finding.line[2]),
    finding.notes.map(note => make("p", "soft", prose(note))), fixes,
    make("details", "", make("summary", "", `Lesson: ${finding.reason}`), lesson));
}

function show(fn) {
  const view = fn.code && codeView(fn);
  const pick = number => {
    cards.forEach((node, i) => node.classList.toggle("picked", i === number));
    view?.pickFinding(number);
  };
  const cards = fn.findings.map((finding, number) => card(finding, view && (() => {
    pick(number);
    view.heading.scrollIntoView();
  })));
  const frames = fn.frames.flatMap(([name, parts]) => [
    make("h3", "", `Frame, ${parts.at(-1)[1]} B`, fn.frames.length > 1 && make("code", "", ` ${name}`)),
    make("div", "frame", parts.map(([start, end, cause, label, number]) => {
      const part = button(cause, () => number !== null && pick(number), cause && `${label}, ${end - start} B`);
      part.title = `${label || "padding"}: 0x${hex(start, 2)}..0x${hex(end, 2)}`;
      part.style.flex = `${end - start} 1 0`;
      return part;
    })),
  ]);
  const absent = make("p", "soft", "Only the worst functions bring their code. Run again with --kernel to see this one's.");
  main.replaceChildren(
    Object.assign(make("h2", "", fn.name), { title: fn.full }), make("p", "soft", `${fn.arch}: ${fn.vitals}`),
    ...frames, make("h3", "", "Findings"), make("div", "findings", cards), ...(view ? view.nodes : [absent]));
  view?.pickFinding(0);
}

const search = Object.assign(make("input"), { type: "search", placeholder: "Filter by name, architecture or cause" });
const list = make("div");
let current = data.functions.find(fn => fn.code) || data.functions[0], reason = null, listed = LISTED;

function drawList() {
  const words = search.value.toLowerCase().split(/\s+/);
  const matching = data.functions.filter(fn => {
    fn.haystack ??= [fn.full, fn.arch, ...fn.findings.flatMap(f => [f.cause, f.reason])].join(" ").toLowerCase();
    return words.every(word => fn.haystack.includes(word)) && (!reason || fn.findings.some(f => f.reason === reason));
  });
  const entries = matching.slice(0, listed).map(fn => button(fn === current ? "picked" : "", () => {
    show((current = fn));
    drawList();
  }, fn.name, make("small", "soft", `${fn.arch}, ${fn.frame} B${fn.code ? ", with SASS" : ""} `,
    [...new Set(fn.findings.map(f => f.cause))].map(cause => make("span", `tag ${cause}`, `${cause} `)))));
  const more = button("soft", () => {
    listed += LISTED;
    drawList();
  }, `Show more of ${matching.length}`);
  list.replaceChildren(...entries, ...(matching.length > listed ? [more] : []), matching.length ? "" : "Nothing matches.");
}

const isLibrary = data.functions.length > 1;
const chips = data.totals.map(([cause, name, functions]) => button(`chip tag ${cause}`, event => {
  reason = reason === name ? null : name;
  chips.forEach(chip => chip.classList.toggle("picked", reason !== null && chip === event.currentTarget));
  drawList();
}, `${name} ${functions}`));
document.title = `why-local: ${data.title}`;
header.append(make("div", "", make("h1", "", document.title), make("p", "soft", data.overview),
  isLibrary && [make("p", "soft", `Largest stack: ${data.stack}`), ...chips],
  data.notes.map(note => make("p", "soft", note)), data.problems.map(problem => make("p", "tag spill", `Not analysed: ${problem}`))));
if (isLibrary) nav.append(search, list);
search.oninput = drawList;
drawList();
if (current) show(current);
else main.append(make("p", data.problems.length ? "" : "good", "No findings to show."));
