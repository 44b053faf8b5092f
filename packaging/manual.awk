# Turns --help into roff. A form feed and a name start the help of a command. A group of flags that
# several commands share is printed once.

function escaped(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    return text ~ /^[.']/ ? "\\&" text : text
}

function end_group() {
    if (flags != "") {
        key = ".SS " escaped(title) "\n\t" flags
        if (!(key in users))
            groups[++group_count] = key
        users[key] = users[key] (users[key] == "" ? "" : ", ") command
    }
    title = flags = ""
}

function add_text(roff) {
    if (command == "")
        description = description roff
    else
        commands = commands roff
}

function add_flag(line,    gap) {
    gap = index(line, "  ")
    flags = flags ".TP\n\\fB" escaped(gap ? substr(line, 1, gap - 1) : line) "\\fR\n"
    if (gap)
        add_flag_help(substr(line, gap))
}

function add_flag_help(text) {
    sub(/^ +/, "", text)
    if (text != "")
        flags = flags escaped(text) "\n"
}

/^&&&& |^\[[0-9]/ { next } # trtexec's log lines
/^\f/ {
    end_group()
    command = substr($0, 2)
    commands = commands ".SS " escaped(command) "\n"
    next
}
/^$/ { end_group(); next }
/^[Uu]sage: / {
    synopsis = synopsis "\\fB" escaped(substr($0, 8)) "\\fR\n"
    if (command != "")
        add_text(".PP\n\\fB" escaped(substr($0, 8)) "\\fR\n")
    next
}
/^[^ ].*:$/ { title = substr($0, 1, length($0) - 1); next }
title == "Commands" { next }
title ~ /^Example/ { add_text(".PP\n.EX\n" escaped($0) "\n.EE\n"); next }
title != "" && /^  -/ { add_flag(substr($0, 3)); next }
flags != "" { add_flag_help($0); next }
summary == "" { summary = $0; sub(/\.$/, "", summary) }
{ add_text(".PP\n" escaped($0) "\n") }

END {
    end_group()
    printf ".TH %s 1 \"\" \"Fovea %s\" \"User Commands\"\n.nh\n.ad l\n", toupper(name), version
    printf ".SH NAME\n%s \\- %s\n", escaped(name), escaped(summary)
    if (synopsis == "")
        synopsis = "\\fB" escaped(name) "\\fR [OPTION...]\n"
    printf ".SH SYNOPSIS\n.nf\n%s.fi\n.SH DESCRIPTION\n%s", synopsis, description
    if (commands != "")
        printf ".SH COMMANDS\n%s", commands
    print ".SH OPTIONS"
    for (i = 1; i <= group_count; i++) {
        split(groups[i], parts, "\t")
        printf "%s%s%s", parts[1], users[groups[i]] == "" ? "" : "For " users[groups[i]] ".\n", parts[2]
    }
}
