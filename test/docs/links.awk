# Given every page, from the project's root: prints each link that leads nowhere, and each page
# that the first does not link to. Links to other sites are not followed.

# As GitHub names a heading.
function anchor_of(heading) {
  sub(/^#+ /, "", heading)
  heading = tolower(heading)
  gsub(/[^-a-z0-9_ ]/, "", heading)
  gsub(/ /, "-", heading)
  return heading
}

function resolve(page, path) {
  if (path == "")
    return page
  sub(/[^\/]*$/, "", page)
  path = page path
  while (sub(/[^\/.][^\/]*\/\.\.\//, "", path))
    continue
  return path
}

function exists(path) {
  return path ~ /^[-A-Za-z0-9_][-A-Za-z0-9_.\/]*$/ && system("test -e " path) == 0
}

function complain(message) {
  print message
  status = 1
}

FNR == 1 { pages[FILENAME]; in_code = 0 }

/^ *```/ { in_code = !in_code }

in_code { next }

/^#+ / { anchors[FILENAME, anchor_of($0)] }

{
  gsub(/`[^`]*`/, "")
  for (rest = $0; match(rest, /\]\([^)]*\)/); rest = substr(rest, RSTART + RLENGTH)) {
    link[++count] = substr(rest, RSTART + 2, RLENGTH - 3)
    page[count] = FILENAME
    line[count] = FNR
  }
}

END {
  for (i = 1; i <= count; i++) {
    if (link[i] ~ /^https?:/)
      continue
    split(link[i], parts, "#")
    path = resolve(page[i], parts[1])
    if (page[i] == ARGV[1])
      listed[path]
    if (parts[2] != "" ? !((path, parts[2]) in anchors) : !(path in pages) && !exists(path))
      complain(page[i] ":" line[i] ": the link to '" link[i] "' leads nowhere")
  }
  for (path in pages)
    if (path != ARGV[1] && !(path in listed))
      complain(ARGV[1] " does not link to " path)
  exit status
}
