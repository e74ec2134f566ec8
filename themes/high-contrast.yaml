# Nothing is dimmed, and every colour has a contrast of at least 7 to 1 on the black.
version: 1
roles:
  text: "#ffffff on #000000"
  muted: "#d0d0d0"
  strong: bold
  accent: "bold #00ffff"
  border: "#d0d0d0"
  focus: "bold #00ffff"
  heading: bold underline
  selection: "bold #000000 on #ffffff"
  chart: "#00ffff"
  good: "#00ff00"
  notice: "#00ffff"
  warning: "bold #ffff00"
  bad: "bold #ff8787"
  key: "#00ffff"
  literal: "#ffafff"
  match: "#000000 on #ffff00"
