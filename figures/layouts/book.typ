// Pages of one size. Every frame is given, in points from the page's corner.
#import "text.typ": data, set-passage, widest-line

#set document(title: data.title, date: none)
#set page(width: data.width * 1pt, height: data.height * 1pt, margin: 0pt, fill: rgb(data.theme.paper))
#set text(font: data.font, fill: rgb(data.theme.ink))

#let framed(frame, body) = place(
  dx: frame.x * 1pt,
  dy: frame.y * 1pt,
  block(width: frame.width * 1pt, height: frame.height * 1pt, body),
)

// The largest size at which every text fits its frame. Verse should not wrap, if a fifth less
// spares it that.
#let fitting-size(texts, largest) = {
  let fits(each, size) = {
    let body = text(size: size, set-passage(each.passage))
    measure(body, width: each.frame.width * 1pt).height <= each.frame.height * 1pt
  }
  let verses = texts.filter(each => each.passage.lines.len() > 1)
  let scales = verses.map(each => each.frame.width * 0.99pt / widest-line((each.passage,), largest))
  let size = largest * calc.min(1, ..scales.filter(scale => scale >= 0.8))
  for each in texts {
    while not fits(each, size) {
      size *= 0.96
      assert(size >= data.smallest * 1pt, message: "too long: " + each.name)
    }
  }
  size
}

#context {
  let texts = data.pages.map(each => each.texts).flatten()
  let sizes = (:)
  for (role, largest) in data.sizes {
    sizes.insert(role, fitting-size(texts.filter(each => each.role == role), largest * 1pt))
  }
  for sheet in data.pages {
    page({
      for each in sheet.pictures {
        framed(each.frame, image(each.file, width: 100%, height: 100%, fit: each.fit))
      }
      for each in sheet.texts {
        let colour = if each.role in ("title", "verse") { data.theme.ink } else { data.theme.faint }
        let style = if each.role in ("title", "verse") { "normal" } else { "italic" }
        let words = text(size: sizes.at(each.role), fill: rgb(colour), style: style, set-passage(each.passage))
        // The block stands in the middle, and its lines start under each other.
        let lines = if each.role == "verse" { start } else { center }
        let height = (top: top, middle: horizon, bottom: bottom).at(each.at)
        framed(each.frame, align(center + height, block(align(lines, words))))
      }
    })
  }
}
