// One kernel's instructions and source rows, and how they and its findings lead to each other.

class Code {
  constructor({ code, findings }) {
    Object.assign(this, code);
    this.findings = findings;
    this.owners = new Map(findings.flatMap(finding => finding.accesses.map(index => [index, finding])));
    this.claims = this.claimsOnRows();
  }

  // The source rows of an instruction: its own line first, then the rest of its inline chain.
  rowsOf(index) {
    return this.chains[this.chain[index]] ?? [];
  }

  // For each source row, the findings that it has to do with and the instruction of each, the closest tie first.
  claimsOnRows() {
    const claims = new Map();
    const claim = (row, finding, index) => {
      if (!claims.has(row)) claims.set(row, new Map());
      if (!claims.get(row).has(finding)) claims.get(row).set(finding, index);
    };
    const labelled = isPrimary =>
      this.findings.forEach(finding => {
        const labels = finding.labels.filter(label => label.isPrimary === isPrimary);
        labels.forEach(label => claim(label.row, finding, this.instructionFor(finding, label)));
      });
    labelled(true);
    labelled(false);
    for (const finding of this.findings.filter(({ blamed }) => this.owners.has(blamed))) {
      this.rowsOf(finding.blamed).forEach(row => claim(row, finding, finding.blamed));
    }
    this.owners.forEach((finding, index) => this.rowsOf(index).forEach(row => claim(row, finding, index)));
    return claims;
  }

  instructionFor(finding, label) {
    if (label.isPrimary) return finding.blamed;
    return finding.accesses.find(index => this.rowsOf(index).includes(label.row)) ?? finding.blamed;
  }

  // Returns the finding, if any, and the instruction, if any, that a source row leads to.
  // Of several findings on one row it is the closest, or the one that follows `after`.
  targetOf(row, after) {
    const claims = [...(this.claims.get(row) ?? [])];
    if (claims.length > 0) {
      const [finding, index] = claims[(claims.findIndex(([claimant]) => claimant === after) + 1) % claims.length];
      return { finding, index };
    }
    const first = this.chain.findIndex(number => this.chains[number].includes(row));
    return { finding: null, index: first < 0 ? null : first };
  }

  // Rows and instructions go into the address by what they are, so that a link outlives small changes to the page.
  rowKey(row) {
    const { file, line } = this.source[row];
    return `${this.files[file]}:${line}`;
  }

  rowWithKey(key) {
    return this.source.findIndex((_, row) => this.rowKey(row) === key);
  }

  describe(index) {
    const cap = this.caps.find(({ start, end }) => start <= index && index < end);
    const [row] = this.rowsOf(index);
    const where = row === undefined ? "" : `, ${this.rowKey(row).split("/").at(-1)}`;
    return `${this.live[index]} of ${cap.registers} live at 0x${hex(this.address[index])}${where}: ${this.text[index]}`;
  }
}
