// Text comes in as data, so none of it is ever read as markup.
#let data = json(bytes(sys.inputs.data))

// `passage` has `lines`, a `lang`, and `rtl`. The rest of a long line of verse is indented.
#let set-passage(passage) = {
  set text(lang: passage.lang, dir: if passage.rtl { rtl } else { ltr })
  set text(top-edge: 0.95em, bottom-edge: -0.45em)
  set par(leading: 0em, spacing: 0em, hanging-indent: if passage.lines.len() > 1 { 1em } else { 0em })
  // Far longer than any word, and it would otherwise run out of its box.
  show regex("[\\p{Latin}\\p{Cyrillic}\\p{Greek}\\d]{22,}"): run => run.text.clusters().join(sym.zws)
  for line in passage.lines {
    if line == "" { v(0.8em) } else { par(line) }
  }
}

#let widest-line(passages, size) = calc.max(
  1pt,
  ..passages.map(each => each.lines).flatten().map(line => measure(text(size: size, line)).width),
)
