// Panels in rows, on pages as tall as they need. A point is a pixel.
#import "text.typ": data, set-passage, widest-line

#let panel = data.panel_width * 1pt
#let unit = calc.round(data.panel_width / 24) * 1pt
#let number-width = calc.round(1.7 * unit.pt()) * 1pt
#let colours = data.theme.pairs().map(((name, value)) => (name, rgb(value))).to-dict()

#set page(
  width: data.columns * (panel + 2 * unit) + 4 * unit,
  height: auto,
  margin: 3 * unit,
  fill: colours.paper,
)
#set text(font: data.font, size: unit, fill: colours.ink)
#set block(spacing: 0pt)

// Verse shrinks by up to a fifth where that spares its lines from wrapping.
#let verse-size() = {
  let captions = data.pages.flatten().map(cell => cell.caption).filter(each => each.lines.len() > 1)
  let scales = captions.map(each => 0.98 * (panel - number-width) / widest-line((each,), unit))
  unit * calc.min(1, ..scales.filter(scale => scale >= 0.8))
}

#let picture(cell) = if cell.image != none {
  image(cell.image.file, width: cell.image.width * 1pt, height: cell.image.height * 1pt)
} else if cell.prompt != none {
  let words = text(size: 0.8 * unit, style: "italic", fill: colours.faint, set-passage(cell.prompt))
  block(width: 100%, inset: unit, align(start, words))
}

#let caption(cell, size) = grid(
  columns: (number-width, panel - number-width),
  text(size: size, style: "italic", fill: colours.accent, set-passage(cell.number)),
  text(size: size, set-passage(cell.caption)),
)

// Whole pixels, so that the pictures below are not blurred.
#let whole(body, width) = context {
  let height = calc.ceil(measure(body, width: width).height.pt()) * 1pt
  block(width: width, height: height, body)
}

#let row(cells, size) = align(center, grid(
  columns: (panel,) * cells.len(),
  column-gutter: 2 * unit,
  row-gutter: unit,
  fill: (x, y) => if y == 0 and picture(cells.at(x)) != none { colours.card },
  align: (x, y) => if y > 0 { start } else if cells.at(x).image == none { top } else { center + horizon },
  ..cells.map(picture),
  ..cells.map(cell => whole(caption(cell, size), panel)),
))

#let heading-block = if data.heading.len() > 0 {
  layout(room => whole(
    align(center, {
      text(size: 2.2 * unit, set-passage(data.heading.first()))
      for byline in data.heading.slice(1) {
        text(size: 1.1 * unit, style: "italic", fill: colours.faint, set-passage(byline))
      }
      v(unit)
      line(length: 4 * unit, stroke: unit / 12 + colours.accent)
      v(2 * unit)
    }),
    room.width,
  ))
}

#context for (number, cells) in data.pages.enumerate(start: 1) {
  pagebreak(weak: true)
  heading-block
  let size = verse-size()
  stack(spacing: 2 * unit, ..cells.chunks(data.columns).map(cells => row(cells, size)))
  if data.pages.len() > 1 {
    let folio = text(size: 0.7 * unit, fill: colours.faint)[#number / #data.pages.len()]
    place(bottom + center, dy: 1.8 * unit, folio)
  }
}
