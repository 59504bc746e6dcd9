# What the build scripts share. It keeps to Tcl 8.5, which older releases embed.

# Run one step. The tools can fail without a Tcl error, so the results that it names must appear anew.
proc build_step {name results body} {
    global result
    puts "hls4ml_q: started $name"
    flush stdout
    foreach key $results {
        file delete $result($key)
    }
    if {[catch {uplevel #0 $body} message]} {
        error "$name failed: $message"
    }
    foreach key $results {
        if {![file exists $result($key)]} {
            error "$name left no $result($key)"
        }
    }
    puts "hls4ml_q: finished $name"
    flush stdout
}

proc require {key advice} {
    global result
    if {![file exists $result($key)]} {
        error "there is no $result($key). $advice"
    }
}

proc read_file {path} {
    set file [open $path]
    set text [read $file]
    close $file
    return $text
}

proc write_file {path text} {
    set file [open $path w]
    puts $file $text
    close $file
}

# Make these paths below `to` the same as below `from`. One that `from` lacks is removed.
proc mirror {paths from to} {
    foreach path $paths {
        file delete -force [file join $to $path]
        if {[file exists [file join $from $path]]} {
            file mkdir [file dirname [file join $to $path]]
            file copy [file join $from $path] [file join $to $path]
        }
    }
}

proc is_plain {path} {
    return [regexp {^[-A-Za-z0-9_./:]+$} $path]
}

# The same for each build of a project, since the tools note absolute paths between steps.
proc work_folder {project} {
    global env
    set hash 0
    foreach character [split $project ""] {
        set hash [expr {($hash * 131 + [scan $character %c]) % 9007199254740881}]
    }
    set cache [expr {[info exists env(XDG_CACHE_HOME)] ? $env(XDG_CACHE_HOME) : "~/.cache"}]
    set work [file normalize [file join $cache hls4ml_q vendor $hash]]
    if {![is_plain $work]} {
        error "AMD's tools accept neither '$project' nor '$work' as a path. Move the project, or set XDG_CACHE_HOME."
    }
    return $work
}

# Vitis refuses a path with a space (HLS 200-70), and follows links. Such a project is built in a copy.
proc run_in_plain_folder {inputs outputs body} {
    set project [pwd]
    if {[is_plain $project]} {
        uplevel #0 $body
        return
    }
    set work [work_folder $project]
    puts "The path '$project' has characters that AMD's tools refuse, so they run in $work."
    file delete -force $work
    file mkdir $work
    mirror [concat $inputs $outputs] $project $work
    cd $work
    set failed [catch {uplevel #0 $body} message]
    cd $project
    mirror $outputs $work $project
    file delete -force $work
    if {$failed} {
        error $message
    }
}

# Run a script's steps and end the tool, which would otherwise stay at its prompt or hide a failure.
# `inputs` and `outputs` are the paths that the steps read and write.
proc build {inputs outputs body} {
    if {[catch {run_in_plain_folder $inputs $outputs $body} message]} {
        puts "ERROR: $message"
        exit 1
    }
    exit 0
}
