# Prints the run as SVG: each row's speed beside its goal, on a log scale. Follows read.awk.
# The chart has its own background, so it reads on any page.

function x_of(value) {
  return LEFT + (RIGHT - LEFT) * log(value / least) / log(most / least)
}

function widen(value) {
  while (value < least)
    least /= 10
  while (value > most)
    most *= 2
}

function text(x, y, class, content) {
  printf "<text x=\"%.1f\" y=\"%d\" class=\"%s\">%s</text>\n", x, y + 4, class, content
}

function path(class, x, y, steps) {
  printf "<path class=\"%s\" d=\"M%.1f %d%s\"/>\n", class, x, y, steps
}

# A miss differs in shape as well as in colour.
function mark(x, y, missed) {
  if (missed)
    path("missed", x, y - 6, "l6 6-6 6-6-6z")
  else
    printf "<circle class=\"met\" cx=\"%.1f\" cy=\"%d\" r=\"4.5\"/>\n", x, y
}

function print_head(height) {
  printf "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\">\n",
         WIDTH, height, WIDTH, height
  print "<title>The speed of each benchmark beside its goal</title>"
  print "<style>"
  print "text{font:12px sans-serif;fill:#1f2328;stroke:#fff;stroke-width:3;paint-order:stroke}"
  print ".end{text-anchor:end} .mid{text-anchor:middle}"
  print ".bold{font-weight:bold} rect{fill:#fff} .grid{stroke:#e3e6ea} .even,.stem{stroke:#8c959f}"
  print ".goal{stroke:#1f2328;stroke-width:2} .met{fill:#0969da} .missed{fill:#d1480f}"
  print "@media (prefers-color-scheme:dark){text{fill:#e6edf3;stroke:#0d1117} rect{fill:#0d1117}"
  print ".grid{stroke:#272d36} .goal{stroke:#e6edf3} .met{fill:#58a6ff} .missed{fill:#ff9a52}}"
  print "</style>"
  print "<rect width=\"100%\" height=\"100%\" rx=\"6\"/>"
  text(12, 18, "bold", "Speed: the peer's time over ours, on an " escape(device))
  mark(18, 40, 0)
  text(30, 40, "", "Speed")
  mark(98, 40, 1)
  text(110, 40, "", "Speed below its goal")
  path("goal", 258, 34, "v12")
  text(268, 40, "", "Goal")
}

function print_axis(bottom,    tick, step, is_roomy) {
  is_roomy = most / least < 1e6
  for (tick = least; tick <= most; tick *= 10)
    for (step = 1; step <= (is_roomy ? 3 : 1) && tick * step <= most; step += 2) {
      path(round_to(tick * step, 1) == 1 ? "even" : "grid", x_of(tick * step), TOP, "V" bottom)
      text(x_of(tick * step), TOP - 10, "mid", round_to(tick * step, 1) "×")
      text(x_of(tick * step), bottom + 12, "mid", round_to(tick * step, 1) "×")
    }
}

function print_row(name, y,    x, goal_x) {
  goal_x = x = x_of(speed[name])
  text(LEFT - 12, y, "end", escape(name))
  path("grid", LEFT, y, "H" RIGHT)
  if (goal[name] != "") {
    goal_x = x_of(goal[name])
    path("stem", x, y, sprintf("H%.1f", goal_x))
  }
  mark(x, y, misses(name))
  if (goal[name] != "")
    path("goal", goal_x, y - 6, "v12")
  text((x > goal_x ? x : goal_x) + 10, y, misses(name) ? "bold" : "", speed_text(name))
}

END {
  WIDTH = 820; LEFT = 190; RIGHT = 760; TOP = 76; PITCH = 17
  least = 0.1; most = 10
  y = TOP - PITCH
  for (i = 1; i <= count; i++) {
    widen(speed[order[i]])
    if (goal[order[i]] != "")
      widen(goal[order[i]] + 0)
    row_y[i] = y += section[order[i]] != section[order[i - 1]] ? 2.5 * PITCH : PITCH
  }
  print_head(y + 44)
  print_axis(int(y) + 12)
  for (i = 1; i <= count; i++) {
    if (section[order[i]] != section[order[i - 1]])
      text(LEFT - 12, row_y[i] - PITCH, "end bold", escape(section[order[i]]))
    print_row(order[i], row_y[i])
  }
  print "</svg>"
}
