# The terminal's own colours, so it reads on a dark background and on a light one.
version: 1
roles:
  text: plain
  muted: dim
  strong: bold
  accent: bold cyan
  border: dim
  focus: cyan
  heading: dim bold
  selection: reverse
  chart: cyan
  good: green
  notice: cyan
  warning: yellow
  bad: bold red
  key: cyan
  literal: magenta
  match: reverse yellow
