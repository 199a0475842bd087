// Live registers at each instruction, against the cap that holds there. Below it, lanes for accesses, calls and loops.

const PLOT = { left: 44, right: 10, top: 20, curveHeight: 92, laneHeight: 11, axisHeight: 18 };
const LANES = ["local", "calls", "loops"];
const PIXELS_A_TICK = 110;
const CHARACTER_PIXELS = 6;
const SNAP_PIXELS = 4;

// Returns 1, 2, 4, 8 …: registers and addresses are both counted in powers of two.
function tickStep(range, mostTicks) {
  return 2 ** Math.max(0, Math.ceil(Math.log2(range / mostTicks)));
}

class Plot {
  // `pick(index, isStep)` is called for a click or a key.
  constructor(code, pick) {
    this.code = code;
    this.count = code.live.length;
    this.most = Math.max(...code.caps.map(cap => cap.registers), ...code.peaks.map(peak => code.live[peak.index]), 1);
    this.floor = PLOT.top + PLOT.curveHeight;
    this.bottom = this.floor + LANES.length * PLOT.laneHeight + 3;
    this.width = 0;
    this.cursor = -1;
    this.cursorLine = shape("path", { class: "cursor" });
    this.pointerLine = shape("path", { class: "pointer" });
    this.readout = element("p", { id: "readout" });
    this.svg = shape("svg", {
      height: this.bottom + PLOT.axisHeight,
      tabindex: 0,
      role: "slider",
      "aria-label": "Live registers at each instruction",
      "aria-valuemin": 0,
      "aria-valuemax": this.count - 1,
      onpointermove: event => this.point(this.indexUnder(event)),
      onpointerleave: () => this.point(-1),
      onclick: event => pick(this.indexUnder(event), false),
      onkeydown: event => {
        const target = this.indexAfterKey(event);
        if (target !== null) pick(target, true);
      },
    });
    const peaks = code.peaks.map(peak =>
      element(
        "p",
        { class: "peak-note" },
        element("button", { class: "link", onclick: () => pick(peak.index, false) }, peak.summary),
        element("span", { class: "soft" }, prose(peak.details)),
      ),
    );
    this.node = element(
      "figure",
      { id: "plot" },
      element("figcaption", {}, "live registers, by address"),
      this.svg,
      this.readout,
      peaks,
    );
    new ResizeObserver(() => this.draw()).observe(this.node);
  }

  x(index) {
    return PLOT.left + (index * (this.width - PLOT.left - PLOT.right)) / this.count;
  }

  y(registers) {
    return this.floor - (registers * PLOT.curveHeight) / this.most;
  }

  // Many instructions share a pixel, so the pointer goes to a peak, or in the lanes to an access, that is close by.
  indexUnder(event) {
    const box = this.svg.getBoundingClientRect();
    const x = event.clientX - box.left;
    const isInLanes = event.clientY - box.top > this.floor;
    const landmarks = isInLanes ? [...this.code.owners.keys()] : this.code.peaks.map(peak => peak.index);
    const distance = index => Math.abs(this.x(index + 0.5) - x);
    const [nearest] = landmarks
      .filter(index => distance(index) <= SNAP_PIXELS)
      .sort((a, b) => distance(a) - distance(b));
    return nearest ?? clamp(Math.floor((x - PLOT.left) / (this.x(1) - this.x(0))), 0, this.count - 1);
  }

  indexAfterKey(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step || event.altKey) return movedByKey(event, this.cursor, this.count, Math.ceil(this.count / 20));
    event.preventDefault();
    return clamp(this.cursor + step, 0, this.count - 1);
  }

  draw() {
    this.width = this.svg.clientWidth;
    if (this.width === 0) return;
    setChildren(
      this.svg,
      this.axes(),
      this.curve(),
      this.caps(),
      this.lanes(),
      this.pointerLine,
      this.cursorLine,
      this.peaks(),
    );
    this.show(this.cursor);
  }

  axes() {
    const marks = [];
    for (let registers = 0; registers <= this.most; registers += tickStep(this.most, 4)) {
      const y = this.y(registers);
      marks.push(shape("path", { class: "grid", d: `M${PLOT.left} ${y}H${this.x(this.count)}` }));
      marks.push(shape("text", { class: "y", x: PLOT.left - 5, y: y + 2 }, String(registers)));
    }
    for (let index = 0; index < this.count; index += tickStep(this.count, this.width / PIXELS_A_TICK)) {
      const x = this.x(index);
      marks.push(shape("path", { class: "grid", d: `M${x} ${PLOT.top}V${this.bottom + 4}` }));
      const text = `0x${hex(this.code.address[index])}`;
      if (x < this.width - 30) marks.push(shape("text", { class: "x", x, y: this.bottom + 14 }, text));
    }
    return marks;
  }

  // Each column shows the most of its instructions, so that no peak is lost.
  curve() {
    const step = Math.ceil(this.count / this.width);
    let path = `M${PLOT.left} ${this.floor}`;
    for (let first = 0; first < this.count; first += step) {
      const most = Math.max(...this.code.live.slice(first, first + step));
      path += `V${this.y(most)}H${this.x(Math.min(this.count, first + step))}`;
    }
    return shape("path", { class: "curve", d: `${path}V${this.floor}Z` });
  }

  caps() {
    return this.code.caps.map(({ start, end, registers, label }) => {
      const y = this.y(registers);
      const hasRoom = this.x(end) - this.x(start) >= label.length * CHARACTER_PIXELS;
      return [
        shape("path", { class: "cap", "data-registers": registers, d: `M${this.x(start)} ${y}H${this.x(end)}` }),
        hasRoom && shape("text", { class: "cap-label", x: this.x(start) + 2, y: y - 4 }, label),
      ];
    });
  }

  lanes() {
    const top = lane => this.floor + 4 + LANES.indexOf(lane) * PLOT.laneHeight;
    const ticks = (lane, indices) => indices.map(index => `M${this.x(index + 0.5)} ${top(lane)}v8`).join("");
    const spans = this.code.loops.map(([start, end]) => `M${this.x(start)} ${top("loops") + 4}H${this.x(end)}`);
    return [
      LANES.map(lane => shape("text", { class: "y", x: PLOT.left - 5, y: top(lane) + 9 }, lane)),
      this.code.findings.map(({ cause, accesses }) =>
        shape("path", { class: `tick ${cause}`, d: ticks("local", accesses) }),
      ),
      shape("path", { class: "tick", d: ticks("calls", this.code.calls) }),
      shape("path", { class: "tick", d: spans.join("") }),
    ];
  }

  peaks() {
    return this.code.peaks.map(({ index }) => {
      const live = this.code.live[index];
      const x = this.x(index + 0.5);
      const y = this.y(live);
      const labelX = clamp(x, PLOT.left + 26, this.width - 30);
      const labelY = y + 16 < this.floor ? y + 16 : y - 19;
      return [
        shape("circle", { class: "peak", cx: x, cy: y, r: 3.5 }),
        shape("text", { class: "peak-label", x: labelX, y: labelY }, `peak ${live}`),
      ];
    });
  }

  upright(index) {
    return index < 0 ? "" : `M${this.x(index + 0.5)} ${PLOT.top - 6}V${this.bottom}`;
  }

  // The readout follows the pointer, and goes back to the cursor when the pointer leaves.
  point(index) {
    this.pointerLine.setAttribute("d", this.upright(index));
    const shown = index < 0 ? this.cursor : index;
    this.readout.textContent = shown < 0 ? "" : this.code.describe(shown);
  }

  show(cursor) {
    this.cursor = cursor;
    this.cursorLine.setAttribute("d", this.upright(cursor));
    this.point(-1);
    this.svg.setAttribute("aria-valuenow", Math.max(0, cursor));
    this.svg.setAttribute("aria-valuetext", this.readout.textContent);
  }
}
