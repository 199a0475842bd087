// Which kernels the filter's text selects.

// As for --kernel: part of a name, where `*`, `…` and `?` are wildcards.
function namePattern(pattern, flags) {
  const escaped = piece => piece.replace(/[\\^$.+()[\]{}|]/g, "\\$&").replaceAll("?", ".");
  const pieces = pattern.split(/[*…]/).map(piece => new RegExp(escaped(piece), `g${flags}`));
  // One search for each piece, since one expression with many wildcards can take for ever on a long name.
  const isIn = name => {
    let from = 0;
    for (const piece of pieces) {
      piece.lastIndex = from;
      if (!piece.test(name)) return false;
      from = piece.lastIndex;
    }
    return true;
  };
  return kernel => kernel.spellings.some(isIn);
}

function wordTest(word) {
  const isInName = namePattern(word, "i");
  const term = word.toLowerCase();
  const describes = finding => [finding.cause, finding.reason, finding.name.toLowerCase()].includes(term);
  return kernel => kernel.arch === term || kernel.findings.some(describes) || isInName(kernel);
}

// The text is a name if any kernel has that name. Otherwise each word narrows the list.
function filtered(kernels, text) {
  const [, name, arch] = text.trim().match(/^(.*?)(?: \((sm_\w+)\))?$/s);
  const built = kernels.filter(kernel => !arch || kernel.arch === arch);
  const named = built.filter(namePattern(name, ""));
  const isTerm = built.some(kernel => kernel.findings.some(({ cause, reason }) => name === cause || name === reason));
  if (named.length > 0 && !isTerm) return named;
  const tests = name.split(/\s+/).map(wordTest);
  return built.filter(kernel => tests.every(test => test(kernel)));
}

function hasReason(kernel, reason) {
  return kernel.findings.some(finding => finding.reason === reason);
}
