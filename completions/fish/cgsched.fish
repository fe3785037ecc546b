# Completion of cgsched for fish. `cgsched completions --for` does the work.

function __cgsched_complete
    set -l words (commandline -opc)
    set -l word (commandline -ct)
    set -l typed (string unescape -- $word)
    set -l program (string replace -r '^~/' $HOME/ -- $words[1])
    command -q $program; or return
    set -l lines ($program completions --for -- $words[2..-1] "$typed" 2>/dev/null)

    set -l flag (string match -r -- '^--[^=]*=' "$word"; or echo)
    set -l path (string replace -r -- '^--[^=]*=' '' "$word")
    switch "$lines[1]"
        case files
            printf '%s\n' "$flag"(complete -C "__cgsched_no_such_command $path")
        case folders
            printf '%s\n' "$flag"(__fish_complete_directories "$path" '')
        case 'program *'
            set -l first (math (string replace 'program ' '' $lines[1]) + 1)
            complete -C (string join ' ' -- (string escape -- $words[$first..-1]) "$word")
        case words
            string join \n -- $lines[2..-1]
    end
end

complete -c cgsched -f -a '(__cgsched_complete)'
