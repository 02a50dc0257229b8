// One block of text on a clear ground. A point is a pixel.
#import "text.typ": data, set-passage, widest-line

#set page(width: data.width * 1pt, height: auto, margin: 0pt, fill: none)
#set text(font: data.font, fill: rgb(data.colour), style: data.style)
#context {
  let size = data.size * 1pt
  if data.one_line {
    size *= calc.min(1, 0.98 * data.width * 1pt / widest-line((data.passage,), size))
  }
  text(size: size, block(width: 100%, inset: (bottom: 1pt), set-passage(data.passage)))
}
