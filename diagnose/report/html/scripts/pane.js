// A long list of code lines, with a cursor.
//
// Lines far from view stay plain text, which is cheap and which the browser can still search and copy. A stretch
// becomes rows when it comes near, and is never built again, so that selected text stays selected.

const ROW_HEIGHT = 19;
const STRETCH_ROWS = 200;

class Pane {
  // `describe(index)` gives a row's class, gutter and title. `pick(index, isStep)` is called for a click or a key.
  constructor({ id, name, texts, gutterWidth, describe, pick }) {
    Object.assign(this, { id, texts, describe });
    this.cursor = -1;
    this.height = 0;
    this.isLinked = () => false;
    this.rows = new Map();
    this.stretches = [];
    for (let first = 0; first < texts.length; first += STRETCH_ROWS) {
      const lines = texts.slice(first, first + STRETCH_ROWS);
      const style = `height: ${lines.length * ROW_HEIGHT}px`;
      this.stretches.push(element("div", { class: "stretch unbuilt", style }, `${lines.join("\n")}\n`));
    }
    const longest = texts.reduce((most, text) => Math.max(most, text.length), 0);
    const style = `--gutter: ${gutterWidth}ch; --row: ${ROW_HEIGHT}px; min-width: ${gutterWidth + longest + 3}ch`;
    const content = element("div", { style }, this.stretches);
    this.node = element("div", { id, class: "pane", role: "listbox", tabindex: 0, "aria-label": name }, content);

    this.node.addEventListener("scroll", () => this.buildRowsInView());
    new ResizeObserver(() => this.onResize()).observe(this.node);
    content.addEventListener("click", event => {
      const row = event.target.closest(".row");
      if (row && !isSelectingIn(content)) pick(Number(row.dataset.index), false);
    });
    this.node.addEventListener("keydown", event => {
      const target = movedByKey(event, this.cursor, texts.length, Math.floor(this.node.clientHeight / ROW_HEIGHT));
      if (target !== null) pick(target, true);
    });
  }

  // A cursor that was in view stays in view.
  onResize() {
    const fromTop = this.cursor * ROW_HEIGHT - this.node.scrollTop;
    if (fromTop >= 0 && fromTop < this.height) this.reveal(this.cursor);
    this.height = this.node.clientHeight;
    this.buildRowsInView();
  }

  buildRowsInView() {
    const stretchAt = y => Math.floor(y / ROW_HEIGHT / STRETCH_ROWS);
    const last = Math.min(this.stretches.length - 1, stretchAt(this.node.scrollTop + this.node.clientHeight));
    for (let number = stretchAt(this.node.scrollTop); number <= last; number++) {
      const stretch = this.stretches[number];
      if (!stretch.classList.contains("unbuilt")) continue;
      const first = number * STRETCH_ROWS;
      const lines = this.texts.slice(first, first + STRETCH_ROWS);
      setChildren(
        stretch,
        lines.map((text, offset) => this.buildRow(first + offset, text)),
      );
      stretch.classList.remove("unbuilt");
    }
  }

  buildRow(index, text) {
    const { className, gutter, title } = this.describe(index);
    const attributes = { id: `${this.id}-${index}`, class: `row ${className}`, role: "option", title };
    const row = element("div", { ...attributes, "data-index": index, "data-gutter": gutter }, text || element("br"));
    this.rows.set(index, row);
    this.mark(row, index);
    return row;
  }

  mark(row, index) {
    row.setAttribute("aria-selected", index === this.cursor);
    row.classList.toggle("linked", this.isLinked(index));
  }

  // Puts the cursor on a row, or on none for -1, and shades the rows that go with it.
  show(cursor, isLinked) {
    this.cursor = cursor;
    this.isLinked = isLinked;
    this.rows.forEach((row, index) => this.mark(row, index));
    this.node.setAttribute("aria-activedescendant", cursor < 0 ? "" : `${this.id}-${cursor}`);
    if (cursor >= 0) this.reveal(cursor);
    this.buildRowsInView();
  }

  // In the pane that the reader works in, rows move as little as they can. The other centres a row near its edge.
  reveal(index) {
    const { scrollTop, clientHeight } = this.node;
    const top = index * ROW_HEIGHT;
    const margin = this.node === document.activeElement ? 0 : 2 * ROW_HEIGHT;
    const nearest = clamp(scrollTop, top + ROW_HEIGHT + margin - clientHeight, top - margin);
    const isFar = Math.abs(nearest - scrollTop) > ROW_HEIGHT;
    this.node.scrollTop = isFar ? top - clientHeight / 2 : nearest;
  }
}
