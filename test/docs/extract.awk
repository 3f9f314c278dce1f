# Writes each block of code in a page as a file in $TO, and prints `KIND FILE` for it. Compilers'
# messages name the page and its lines. docs/testing.md has the conventions.

function put(text) {
  print text >file
}

function put_line(i) {
  put("#line " (start + i) " \"" FILENAME "\"")
  put(lines[i] ~ /^ *\.\.\.( |$)/ ? "" : lines[i])
}

# Functions go before the one that holds the fragment's statements.
function put_fragment(kind,    i, in_function, is_outside) {
  put("#include <" kind "-fragment.h>\n" given)
  for (i = 1; i <= count; i++) {
    in_function = in_function || lines[i] ~ /^(static|__warp_[a-z]+) [^=]*\(/
    if ((is_outside[i] = in_function))
      put_line(i)
    if (lines[i] ~ /^}|^[^ ].*}( *\/\/.*)?$/)
      in_function = 0
  }
  put("FRAGMENT {")
  for (i = 1; i <= count; i++)
    if (!is_outside[i])
      put_line(i)
  put("return 0; }")
}

function write_block(    kind, name, text, i) {
  for (i = 1; i <= count; i++)
    text = text lines[i] "\n"
  kind = language
  name = "line-" start "." language
  if (language == "c") {
    kind = text ~ /__warp_|await |block_on|<warpasync\.h>|"harness\.h"/ ? "device" : "host"
    if (match(lines[1], /^\/\/ [-a-z_]+\.c/))
      name = substr(lines[1], 4, RLENGTH - 3)
  }
  file = ENVIRON["TO"] "/" (name in written ? start "-" name : name)
  written[name]
  if (language != "c")
    printf "%s", text >file
  else if (text ~ /#include/)
    printf "#line %d \"%s\"\n%s", ENVIRON["AS_SHOWN"] ? 1 : start + 1,
           ENVIRON["AS_SHOWN"] ? name : FILENAME, text >file
  else
    put_fragment(kind)
  close(file)
  print kind, file
}

start && /^ *```$/ {
  if (language != "" && language != "text")
    write_block()
  start = 0
  given = ""
  next
}

start { lines[++count] = $0; next }

sub(/^<!-- given: /, "") && sub(/-->$/, "") { given = $0 }

sub(/^ *```/, "") { start = FNR; language = $0; count = 0 }

END {
  if (start) {
    print FILENAME ":" start ": this block never ends" >"/dev/stderr"
    exit 1
  }
}
