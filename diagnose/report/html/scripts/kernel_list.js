// The filter, the reasons to narrow by, and the kernels. Each of the three is one stop for Tab.

const KERNELS_A_PAGE = 10;

class KernelList {
  constructor(report, place) {
    this.report = report;
    this.place = place;
    this.listed = [];
    this.entries = new Map(report.kernels.map(kernel => [kernel, this.entry(kernel)]));
    this.search = element("input", {
      type: "search",
      placeholder: "Name, architecture or cause",
      "aria-label": "Filter the kernels",
      oninput: () => this.onFilter(this.search.value),
      onkeydown: event => this.onFilterKey(event),
    });
    this.chips = element("div", {
      class: "chips",
      role: "toolbar",
      "aria-label": "Narrow by reason",
      onkeydown: event => this.onChipKey(event),
    });
    this.count = element("p", { class: "count soft", role: "status" });
    this.list = element("div", {
      id: "kernels",
      role: "listbox",
      tabindex: 0,
      "aria-label": "Kernels, the worst first",
      onkeydown: event => this.onListKey(event),
    });
    const stack = element("p", { class: "count soft" }, `largest stack: ${report.largestStack}`);
    this.node = element("nav", {}, this.search, this.chips, this.count, this.list, stack);
  }

  static placeOf(kernel) {
    return { kernel: kernel.id, finding: "", at: "", line: "" };
  }

  entry(kernel) {
    const causes = [...new Set(kernel.findings.map(finding => finding.cause))];
    const onclick = event => {
      if (!isSelectingIn(event.currentTarget)) this.place.go(KernelList.placeOf(kernel));
    };
    return element(
      "div",
      { id: `kernel-${kernel.id}`, role: "option", "aria-selected": false, onclick },
      element("span", { class: "name" }, breakable(kernel.name)),
      kernel.configuration && element("small", {}, kernel.configuration),
      element(
        "small",
        { class: "soft" },
        `${kernel.summary} `,
        causes.map(cause => element("span", { class: `tag ${cause}` }, `${cause} `)),
      ),
    );
  }

  chip({ name, cause }, count, isPressed) {
    const onclick = () => {
      const reason = isPressed ? "" : name;
      this.place.go({ reason, finding: "", at: "", line: "" });
      this.focusChip(this.chips.querySelector(`[data-reason="${name}"]`));
    };
    const attributes = { class: `chip tag ${cause}`, "data-reason": name, "aria-pressed": isPressed, tabindex: -1 };
    return element("button", { ...attributes, onclick }, `${name} ${count}`);
  }

  // A whole name may be part of other names too. The kernel that has it is the one to show.
  onFilter(filter) {
    const isMeant = ({ name, arch }) => [name, `${name} (${arch})`].includes(filter.trim());
    const meant = [this.selected, ...this.report.kernels].find(kernel => kernel && isMeant(kernel));
    this.place.adjust(meant && meant !== this.selected ? { filter, ...KernelList.placeOf(meant) } : { filter });
  }

  onFilterKey(event) {
    if (event.isComposing || !["Enter", "ArrowDown"].includes(event.key)) return;
    event.preventDefault();
    this.list.focus();
  }

  focusChip(chip) {
    if (!chip) return;
    for (const other of this.chips.children) other.tabIndex = other === chip ? 0 : -1;
    chip.focus();
  }

  onChipKey(event) {
    if (event.altKey) return;
    if (event.key === "ArrowRight") this.focusChip(event.target.nextElementSibling);
    if (event.key === "ArrowLeft") this.focusChip(event.target.previousElementSibling);
  }

  onListKey(event) {
    const target = movedByKey(event, this.listed.indexOf(this.selected), this.listed.length, KERNELS_A_PAGE);
    if (target !== null) this.place.adjust(KernelList.placeOf(this.listed[target]));
  }

  // Returns the kernel to show: the one that the place names, if it is listed.
  show({ kernel, filter, reason }) {
    if (filter !== this.filter || reason !== this.reason) this.narrow(filter, reason);
    this.entries.get(this.selected)?.setAttribute("aria-selected", false);
    this.selected = this.listed.find(listed => listed.id === kernel) ?? this.listed[0];
    const entry = this.entries.get(this.selected);
    this.list.setAttribute("aria-activedescendant", entry?.id ?? "");
    if (entry) {
      entry.setAttribute("aria-selected", true);
      revealIn(this.list, entry);
    }
    return this.selected;
  }

  narrow(filter, reason) {
    this.filter = filter;
    this.reason = reason;
    this.search.value = filter;
    const matching = filtered(this.report.kernels, filter);
    const isKnown = this.report.reasons.some(({ name }) => name === reason); // a link may be to an older page
    this.listed = isKnown ? matching.filter(kernel => hasReason(kernel, reason)) : matching;
    setChildren(
      this.list,
      this.listed.map(kernel => this.entries.get(kernel)),
    );
    const total = this.report.kernels.length.toLocaleString("en");
    this.count.textContent = `${this.listed.length.toLocaleString("en")} of ${total} listed; cost is stores a thread`;

    // A chip's count is the length of the list that pressing it gives.
    setChildren(
      this.chips,
      this.report.reasons.map(known => {
        const count = matching.filter(kernel => hasReason(kernel, known.name)).length;
        const isPressed = known.name === reason;
        return (count > 0 || isPressed) && this.chip(known, count, isPressed);
      }),
    );
    const tabStop = this.chips.querySelector('[aria-pressed="true"]') ?? this.chips.firstElementChild;
    tabStop?.setAttribute("tabindex", 0);
  }
}
