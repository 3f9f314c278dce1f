# Turns Clang's dump of a syntax tree into a line for each public function, type, member and constant.

# Sets `name`, and `type` as the source spells it.
function read_declaration(  parts) {
  split($0, parts, "'")
  name = parts[1]
  sub(/ +$/, "", name)
  sub(/.* /, "", name)
  type = parts[2]
}

function is_public(word) { return word ~ /^(wa|WA)_[^_]/ }

/^[|`]-/ { record = "" }

/^[|`]-RecordDecl.* definition$/ {
  record = $(NF - 1)
  place = 0
}

/^[|` ] [|`]-FieldDecl/ && is_public(record) {
  read_declaration()
  if (name !~ /^wa__/)
    print "member " record "." name " " place++ ": " type
}

/^[|`]-(FunctionDecl|TypedefDecl|VarDecl)/ {
  read_declaration()
  if (is_public(name))
    print ($1 ~ /Function/ ? "function " : $1 ~ /Var/ ? "object " : "type ") name ": " type
  else if ($1 ~ /Function/ && name !~ /^(wa_|__)/ && !/ implicit /)
    standard[name]
}
/-UnavailableAttr/ { delete standard[name] }
END { for (name in standard) print "libc " name }

# A constant's line is printed at the next declaration, since its value may follow it.
/Decl / && constant != "" {
  if (is_public(constant))
    print "constant " constant ": " value
  constant = ""
  value++
}
/-EnumDecl / { value = 0 }
/-EnumConstantDecl / {
  read_declaration()
  constant = name
}
/-value: Int / && constant != "" { value = $NF }
