# Reads rows.txt, and then the lines of `bench --json`, for table.awk and chart.awk.
#
# They get order[1..count], the run's names: first those of rows.txt, in its order, and then the
# rest. By name there are ours, peer, unit, peer_name and speed from the run, and goal, what,
# against, headline and section from rows.txt, which are empty for a row that it lacks.

function fail(message) {
  printf "%s: %s\n", ENVIRON["RUN"], message >"/dev/stderr"
  failed = 1
  exit 2
}

function unquote(text,    out) {
  text = substr(text, 2, length(text) - 2)
  for (out = ""; match(text, /\\/); text = substr(text, RSTART + 2))
    out = out substr(text, 1, RSTART - 1) substr(text, RSTART + 1, 1)
  return out text
}

# Fills `members` from a flat object, whose strings have only the escapes that bench writes.
function parse(line, members,    key) {
  if (!sub(/^[ \t]*\{/, ",", line))
    return 0
  while (match(line, /^[ \t]*,[ \t]*"[a-z_]+"[ \t]*:[ \t]*/)) {
    key = substr(line, 1, RLENGTH)
    gsub(/[^a-z_]/, "", key)
    line = substr(line, RLENGTH + 1)
    if (match(line, /^"([^"\\[:cntrl:]]|\\["\\])*"/)) {
      members[key] = substr(line, 1, RLENGTH)
      line = substr(line, RLENGTH + 1)
      members[key] = unquote(members[key])
    } else if (match(line, /^[-+.0-9eE]+/)) {
      members[key] = substr(line, 1, RLENGTH)
      line = substr(line, RLENGTH + 1)
    } else {
      return 0
    }
  }
  return line ~ /^[ \t]*\}[ \t]*$/
}

function measure(members, key,    value) {
  value = members[key] + 0
  if (!(value >= 1e-9 && value <= 1e15))
    fail("line " FNR ": '" key "' is '" members[key] "', but must be from 1e-9 to 1e15")
  return value
}

# Text that stays text in both Markdown and XML.
function escape(text,    out, i, c) {
  if (!("<" in code))
    for (i = 33; i < 127; i++)
      if ((c = sprintf("%c", i)) !~ /[-A-Za-z0-9.,'\/]/)
        code[c] = "&#" i ";"
  for (i = 1; i <= length(text); i++) {
    c = substr(text, i, 1)
    out = out (c in code ? code[c] : c)
  }
  return out
}

function round_to(value, digits) {
  return sprintf("%." (digits - 1) "e", value) + 0
}

# Three digits, with commas between thousands.
function figure(value,    text, places) {
  value = round_to(value, 3)
  for (places = 0; value * 10 ^ places < 99.9; places++)
    continue
  text = sprintf("%." places "f", value)
  while (places == 0 && match(text, /[0-9][0-9][0-9][0-9](,|$)/))
    text = substr(text, 1, RSTART) "," substr(text, RSTART + 1)
  return text
}

function misses(name) {
  return goal[name] != "" && speed[name] < goal[name] + 0
}

# A speed that misses its goal is never rounded up to it.
function speed_text(name,    value) {
  value = speed[name]
  if (misses(name) && round_to(value, value < 1 ? 2 : 3) >= goal[name] + 0)
    return value ""
  return value < 0.995 && value >= 0.1 ? sprintf("%.2f", value) : figure(value)
}

NR == FNR {
  if (/^\[.*\]$/)
    heading = substr($0, 2, length($0) - 2)
  if (/^(#|\[|$)/)
    next
  split($0, cells, / *\| */)
  listed[++listed_count] = name = cells[1]
  goal[name] = cells[2]
  what[name] = cells[3]
  against[name] = cells[4]
  headline[name] = cells[5]
  section[name] = heading
  next
}

NF {
  split("", members)
  if (length($0) > 4096 || !parse($0, members) || members["name"] == "")
    fail("line " FNR " is not one that `bench --json` prints")
  name = members["name"]
  if (name in speed)
    fail("line " FNR ": '" name "' occurs twice")
  if (measured_count && members["device"] != device)
    fail("line " FNR ": its device is '" members["device"] "', but line 1's is '" device "'")
  measured[++measured_count] = name
  device = members["device"]
  unit[name] = members["unit"] == "us" ? "µs" : members["unit"]
  peer_name[name] = members["peer_name"]
  ours[name] = measure(members, "ours")
  peer[name] = measure(members, "peer")
  speed[name] = measure(members, "speed")
}

END {
  if (failed)
    exit 2
  if (!measured_count)
    fail("it has no rows")
  for (i = 1; i <= listed_count; i++) {
    if (listed[i] in speed)
      order[++count] = listed[i]
    else if (warn)
      print "warning: the run lacks the row " listed[i] >"/dev/stderr"
  }
  for (i = 1; i <= measured_count; i++) {
    if (measured[i] in section)
      continue
    order[++count] = measured[i]
    section[measured[i]] = "Others"
    if (warn)
      print "warning: rows.txt lacks the row " measured[i] >"/dev/stderr"
  }
}
