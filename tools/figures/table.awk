# Prints the run as a Markdown table, or with -v headlines=1 the README's rows. Follows read.awk.

function peer_text(name) {
  return against[name] != "" ? against[name] : escape(peer_name[name])
}

function print_headlines(    i, name) {
  print "| On an " escape(device) " | Ours | Against | Times its speed |"
  print "|---|--:|---|--:|"
  for (i = 1; i <= count; i++)
    if (headline[name = order[i]] != "")
      printf "| %s | %s %s | %s | %s |\n", headline[name], figure(ours[name]), escape(unit[name]),
             peer_text(name), speed_text(name)
}

function print_all(    i, name) {
  print "| Row | What, on an " escape(device) " | Ours | Peer | Which is | Speed | Goal |"
  print "|---|---|--:|--:|---|--:|--:|"
  for (i = 1; i <= count; i++) {
    name = order[i]
    if (section[name] != section[order[i - 1]])
      print "| **" section[name] "** | | | | | | |"
    printf "| %s | %s | %s %s | %s | %s | %s | %s |\n",
           name ~ /^[-A-Za-z0-9._]+$/ ? "`" name "`" : escape(name), what[name], figure(ours[name]),
           escape(unit[name]), figure(peer[name]), peer_text(name),
           misses(name) ? "**" speed_text(name) "**" : speed_text(name), goal[name]
  }
}

END {
  if (headlines)
    print_headlines()
  else
    print_all()
}
