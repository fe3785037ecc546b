# Completion of cgsched for fish. `cgsched completions --for` does the work.

function __cgsched_complete
    set -l words (commandline -opc)
    set -l word (commandline -ct)
    set -l typed (string unescape -- $word)
    set -l program (string replace -r '^~/' $HOME/ -- $words[1])
    command -q $program; or return
    set -l lines ($program completions --for -- $words[2..-1] "$typed" 2>/dev/null)

    # For "--output=PATH", fish also asks with the path alone as the word.
    switch "$lines[1]"
        case files
            __fish_complete_path "$word"
        case folders
            __fish_complete_directories "$word" ''
        case 'program *'
            set -l first (math (string replace 'program ' '' $lines[1]) + 1)
            complete -C (string join ' ' -- (string escape -- $words[$first..-1]) "$word")
        case words
            string join \n -- $lines[2..-1]
    end
end

complete -c cgsched -f -a '(__cgsched_complete)'
