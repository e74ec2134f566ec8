# No colour at all. It is the theme where NO_COLOR is set.
version: 1
roles:
  text: plain
  muted: dim
  strong: bold
  accent: bold
  border: dim
  focus: bold
  heading: dim bold
  selection: reverse
  chart: plain
  good: plain
  notice: plain
  warning: bold
  bad: bold underline
  key: bold
  literal: plain
  match: reverse
