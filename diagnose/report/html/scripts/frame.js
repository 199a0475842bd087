// A stack frame as a bar, with a legend that has room for every name.

function frameMap(frame, select) {
  const bar = frame.parts.map(([start, end, owner]) => {
    const { cause, letter, name, label, finding } = frame.owners[owner];
    const range = `0x${start.toString(16)}..0x${end.toString(16)}`;
    const attributes = { class: cause, title: `${label}: ${range}`, style: `flex-grow: ${end - start}` };
    if (!finding) return element("span", attributes);
    const words = [element("b", {}, letter), element("span", {}, name)];
    return element("span", { ...attributes, "data-finding": finding, onclick: () => select(finding) }, words);
  });
  const legend = frame.owners.map(({ cause, letter, label, bytes, ranges, finding }) => {
    const words = [element("b", { class: "tag" }, letter), ` ${bytes} B `, prose(label)];
    const attributes = { class: cause, title: ranges };
    if (!finding) return element("span", attributes, words);
    return element("span", { ...attributes, "data-finding": finding, onclick: () => select(finding) }, words);
  });
  return element(
    "figure",
    { class: "frame" },
    element("figcaption", {}, frame.title),
    element("div", { class: "bar", "aria-hidden": true }, bar),
    element("div", { class: "legend" }, legend),
  );
}
