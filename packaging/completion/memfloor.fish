# Completion of memfloor and memfloord. The program itself knows the words.

function __memfloor_complete
    set -l typed (commandline -ct)
    set -l offers (memfloor --complete (commandline -opc) "$typed" 2>/dev/null)
    set -l stem (string match -r -- '^--[^=]*=' "$typed")
    set -l rest (string replace -r -- '^--[^=]*=' '' "$typed")
    switch "$offers[1]"
        case :files
            printf '%s\n' "$stem"(__fish_complete_path "$rest")
        case :pids
            printf '%s\n' "$stem"(__fish_complete_pids)
        case :commands
            __fish_complete_command
        case '*'
            string join \n -- $offers
    end
end

complete -c memfloor -c memfloord -f -a '(__memfloor_complete)'
