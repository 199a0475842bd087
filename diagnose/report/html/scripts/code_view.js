// The plot, the source and the SASS of one kernel, with a bar that steps through the selected finding's accesses.

function gutter(letter, ...figures) {
  return `${letter ?? " "}${figures.map(figure => String(figure ?? "").padStart(5)).join("")}`;
}

class CodeView {
  // `move(changes, isStep)` changes the place. `showCard()` brings the selected finding's card into view.
  constructor(kernel, move, showCard) {
    this.code = new Code(kernel);
    this.move = move;
    this.plot = new Plot(this.code, (index, isStep) => this.pickInstruction(index, isStep));
    this.sass = this.sassPane();
    this.source = this.sourcePane();
    this.title = element("button", { class: "headline", title: "Show the whole finding", onclick: showCard });
    this.position = element("span", { id: "position", role: "status" });
    this.previous = element("button", { class: "plain", title: "Key: p", onclick: () => this.step(-1) }, "Previous");
    this.next = element("button", { class: "plain", title: "Key: n", onclick: () => this.step(1) }, "Next");
    this.bar = element(
      "div",
      { id: "selection" },
      this.title,
      element("span", { class: "steps" }, this.position, this.previous, this.next),
    );
    this.fileName = element("span");
    const captioned = (pane, ...caption) => element("figure", {}, element("figcaption", {}, caption), pane.node);
    const panes = element(
      "div",
      { class: "panes" },
      this.code.source.length > 0 && captioned(this.source, "cause, live registers, line: ", this.fileName),
      captioned(this.sass, "cause, live registers, address: SASS"),
    );
    this.node = element("section", { id: "code", "aria-label": "Code" }, this.plot.node, this.bar, panes);
  }

  sassPane() {
    const { code } = this;
    const describe = index => {
      const finding = code.owners.get(index);
      return {
        className: finding?.cause ?? "",
        gutter: gutter(finding?.letter, code.live[index]),
        title: finding?.message ?? "",
      };
    };
    const texts = code.text.map((text, index) => `${hex(code.address[index])}  ${text}`);
    const pick = (index, isStep) => this.pickInstruction(index, isStep);
    return new Pane({ id: "sass", name: "SASS", texts, gutterWidth: 8, describe, pick });
  }

  sourcePane() {
    const { code } = this;
    const describe = row => {
      const { kind, line, peak } = code.source[row];
      if (kind !== "code") return { className: kind, gutter: "", title: "" };
      const findings = [...(code.claims.get(row)?.keys() ?? [])];
      const title = findings.map(finding => finding.message).join("\n");
      return { className: findings[0]?.cause ?? "", gutter: gutter(findings[0]?.letter, peak, line), title };
    };
    const texts = code.source.map(({ text }) => text);
    const pick = (row, isStep) => this.pickRow(row, isStep);
    return new Pane({ id: "source", name: "Source", texts, gutterWidth: 13, describe, pick });
  }

  placeOf(finding, index, row) {
    return {
      finding: (finding ?? this.finding).id,
      at: index === null ? "" : hex(this.code.address[index]),
      line: row === null ? "" : this.code.rowKey(row),
    };
  }

  pickInstruction(index, isStep) {
    this.move(this.placeOf(this.code.owners.get(index), index, null), isStep);
  }

  pickRow(row, isStep) {
    const isPickedAgain = !isStep && row === this.pickedRow;
    const { finding, index } = this.code.targetOf(row, isPickedAgain ? this.finding : null);
    this.move(this.placeOf(finding, index, row), isStep);
  }

  pickLabel(finding, label) {
    this.move(this.placeOf(finding, this.code.instructionFor(finding, label), label.row), false);
  }

  // Goes to the selected finding's next access, or for -1 to its previous one, and round at the ends.
  step(direction) {
    const { accesses } = this.finding;
    if (accesses.length === 0) return;
    const after = accesses.find(index => index > this.index) ?? accesses[0];
    const before = accesses.findLast(index => index < this.index) ?? accesses.at(-1);
    this.pickInstruction(direction > 0 ? after : before, true);
  }

  // A place that names only a finding means the instruction and the line that the finding blames.
  show(finding, { at, line }) {
    const { code } = this;
    const isAtBlame = !at && !line;
    const index = isAtBlame ? (finding.blamed ?? -1) : code.address.indexOf(parseInt(at, 16));
    const blamedRow = isAtBlame ? finding.labels.find(label => label.isPrimary)?.row : null;
    const row = line ? code.rowWithKey(line) : (blamedRow ?? code.rowsOf(index)[0] ?? -1);
    this.finding = finding;
    this.index = index;
    this.pickedRow = line ? row : -1;
    this.fileName.textContent = code.files[code.source[Math.max(0, row)]?.file] ?? "";
    this.showSelection();
    this.plot.show(index);
    this.sass.show(index, other => code.rowsOf(other).includes(row));
    this.source.show(row, other => code.rowsOf(index).includes(other));
  }

  showSelection() {
    const { accesses, blamed, cause } = this.finding;
    const number = accesses.indexOf(this.index) + 1;
    const counted = accesses.length === 1 ? "1 access" : `${accesses.length} accesses`;
    const position = number > 0 ? `access ${number} of ${accesses.length}` : counted;
    this.position.textContent = this.index === blamed ? `blamed instruction; ${position}` : position;
    this.previous.disabled = accesses.length === 0;
    this.next.disabled = accesses.length === 0;
    this.bar.className = cause;
    setChildren(
      this.title,
      element("span", { class: "whole" }, headline(this.finding)),
      element("span", { class: "brief tag" }, this.finding.name),
    );
  }
}
