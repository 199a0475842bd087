// One kernel: its findings and frames on one side, its code on the other.

class KernelView {
  constructor(kernel, reasons, place) {
    this.kernel = kernel;
    this.place = place;
    const move = (changes, isStep) => this.move(changes, isStep);
    this.codeView = kernel.code && new CodeView(kernel, move, () => this.showCard());
    this.cards = new Map(
      kernel.findings.map(finding => {
        const reason = reasons.find(({ name }) => name === finding.reason);
        return [finding, card(finding, reason, this.actionsOf(finding))];
      }),
    );
    this.findings = this.findingsSection();
    this.nodes = [this.heading(), this.findings, this.codeView?.node];
  }

  heading() {
    const { name, vitals, configuration, fullName } = this.kernel;
    const skip = element(
      "button",
      { class: "plain skip", onclick: () => this.codeView.plot.svg.focus() },
      "Skip to the code",
    );
    return element(
      "div",
      { id: "kernel" },
      element("h2", {}, name),
      this.codeView && skip,
      element("p", { class: "soft" }, vitals, configuration && `; with ${configuration}`),
      fullName && element("details", {}, element("summary", {}, "Full name"), fullName),
    );
  }

  // Callees' frames come last, since there may be dozens.
  findingsSection() {
    const { frames, remarks, optionsForCode } = this.kernel;
    const [firstMap, ...otherMaps] = frames.map(frame => frameMap(frame, id => this.select(id)));
    const absence =
      optionsForCode &&
      element(
        "p",
        { class: "soft" },
        "Only the worst functions bring their code. For this one, run again with ",
        element("code", {}, optionsForCode),
      );
    return element(
      "section",
      { id: "findings", "aria-label": "Findings" },
      firstMap,
      [...this.cards.values()],
      remarks.map(remark),
      otherMaps,
      absence,
    );
  }

  actionsOf(finding) {
    return {
      select: () => this.select(finding.id),
      showBlamed: () => {
        this.select(finding.id);
        this.showCode();
      },
      showRow: label => {
        this.codeView.pickLabel(finding, label);
        this.showCode();
      },
    };
  }

  move(changes, isStep) {
    const inThisKernel = { kernel: this.kernel.id, ...changes };
    if (isStep) this.place.adjust(inThisKernel);
    else this.place.go(inThisKernel);
  }

  select(findingId) {
    this.move({ finding: findingId, at: "", line: "" }, false);
  }

  // On a narrow screen the code lies below the cards, and one of the two is out of view.
  showCode() {
    this.codeView.node.scrollIntoView({ block: "nearest" });
    this.codeView.sass.node.focus({ preventScroll: true });
  }

  showCard() {
    const selected = this.cards.get(this.finding);
    selected.scrollIntoView({ block: "nearest" });
    selected.querySelector("button").focus({ preventScroll: true });
  }

  show(current) {
    const { findings } = this.kernel;
    const named = findings.find(({ id }) => id === current.finding);
    const finding = named ?? findings.find(({ reason }) => reason === current.reason) ?? findings[0];
    if (finding !== this.finding) {
      const isFirstSight = !this.finding && finding === findings[0];
      this.finding = finding;
      this.cards.forEach((node, other) => node.setAttribute("aria-current", other === finding));
      if (!isFirstSight) revealIn(this.findings, this.cards.get(finding));
    }
    // An address in one kernel means nothing in another, which the filter may have put in its place.
    const isNamed = current.kernel === this.kernel.id;
    this.codeView?.show(finding, isNamed ? current : { at: "", line: "" });
  }
}
