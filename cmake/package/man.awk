# Gives a page of the manual the sections of a man page, whose NAME is `title`. Tables become lists
# of definitions, which fit a terminal.

NR == 1 { print "# NAME\n\n" title "\n\n# DESCRIPTION"; next }
/^## / { print "# " toupper(substr($0, 4)); next }
!/^\|/ { row = 0; print; next }

{
  gsub(/\\\|/, "\001")
  count = split($0, cells, / *\| */) - 1
  if (++row == 1)
    split($0, heads, / *\| */)
  if (row == 2 || (row == 1 && (count > 3 || cells[2] ~ /^(Option|Command)$/)))
    next
  text = ""
  for (i = 3; i <= count; i++)
    if (cells[i] != "")
      text = text (text == "" ? "" : "; ") (count > 3 ? heads[i] ": " : "") cells[i]
  entry = row == 1 ? "*" cells[2] "*\n: *" text "*" : cells[2] "\n: " text
  gsub(/\001/, "|", entry)
  print entry "\n"
}
