// One finding: the same headline, places, notes and helps as the text report has.

const DIFF_CLASSES = { "+": "added", "-": "removed", "@": "soft" };

function placeButton(text, onclick) {
  if (!onclick) return element("span", { class: "place" }, text);
  return element("button", { class: "place link", onclick }, text);
}

function labelledPlace(label, showRow) {
  const onclick = label.row === null ? null : () => showRow(label);
  const quote = label.quote && element("pre", {}, label.quote[0], element("mark", {}, label.quote[1]), label.quote[2]);
  return element(
    "div",
    { class: label.isPrimary ? "label primary" : "label" },
    placeButton(`${label.file}:${label.line}`, onclick),
    " ",
    element("span", {}, prose(label.text)),
    quote,
  );
}

function patchBox({ diff, patch }) {
  const lines = diff.map(line => element("span", { class: DIFF_CLASSES[line[0]] ?? "" }, `${line}\n`));
  const shown = element("pre", {}, lines);
  const button = element("button", { class: "plain copy" }, "Copy patch");
  button.addEventListener("click", () => {
    // The clipboard API is missing where a build server hands out the page over plain HTTP.
    const putPatch = event => {
      event.clipboardData.setData("text/plain", patch);
      event.preventDefault();
    };
    document.addEventListener("copy", putPatch);
    button.textContent = document.execCommand("copy") ? "Copied" : "The browser refused";
    document.removeEventListener("copy", putPatch);
  });
  button.addEventListener("blur", () => (button.textContent = "Copy patch"));
  return element("div", { class: "patch" }, shown, button);
}

function remark({ kind, text, result, isVerified, diff, patch }) {
  const verdict = result && element("span", { class: isVerified ? "good" : "soft" }, " [", prose(result), "]");
  return [
    element("p", { class: kind }, element("b", {}, `${kind}: `), prose(text), verdict),
    diff?.length > 0 && patchBox({ diff, patch }),
  ];
}

function lesson({ name, lesson: paragraphs }) {
  return element(
    "details",
    {},
    element("summary", {}, `Lesson: ${name}`),
    paragraphs.map(([title, text]) => element("p", {}, element("b", {}, `${title}: `), prose(text))),
  );
}

function headline(finding) {
  return [finding.status, element("span", { class: "tag" }, finding.title), ": ", prose(finding.message)];
}

// `actions` has `select`, `showBlamed` and `showRow`.
function card(finding, reason, actions) {
  const onclick = event => {
    const isOnControl = event.target.closest("button, summary");
    if (!isOnControl && !isSelectingIn(event.currentTarget)) actions.select();
  };
  const showBlamed = finding.blamed === null ? null : actions.showBlamed;
  const instruction =
    finding.instruction &&
    element(
      "div",
      { class: "label primary" },
      showBlamed && placeButton("show in SASS", showBlamed),
      element("pre", {}, finding.instruction),
    );
  const title = element("button", { class: "headline", onclick: actions.select }, headline(finding));
  return element(
    "article",
    { class: `${finding.cause} ${finding.isMuted ? "muted" : ""}`, onclick },
    element("h3", {}, title),
    finding.labels.map(label => labelledPlace(label, actions.showRow)),
    instruction,
    finding.remarks.map(remark),
    lesson(reason),
  );
}
